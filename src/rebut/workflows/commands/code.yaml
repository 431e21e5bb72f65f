about: carry out a plan, or change code without adding a feature or fixing a bug
variants:
  fast: [scout, engineer, test]
  hard: [brainstorm, scout, plan, engineer, test, review]
  team: hard
given_a_plan_skips: [brainstorm, scout, plan]
