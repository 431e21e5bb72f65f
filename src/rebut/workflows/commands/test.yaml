about: write or run tests
variants:
  fast: [test, "debug?"]
  hard: [strategy, scout, write, "debug?", coverage]
  team: hard
phases:
  test:
    task: Write the tests that are missing, if any. Change only tests, and leave failing any test that shows a real bug.
    exit: [tested]
