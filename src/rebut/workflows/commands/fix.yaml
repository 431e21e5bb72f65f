about: repair a bug or a failure
variants:
  fast: [debug, engineer, test]
  hard: [debug, research, plan, engineer, test, "devops?"]
  team: hard
