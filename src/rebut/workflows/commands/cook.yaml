about: build a new feature
variants:
  fast: [scout, plan, engineer]
  hard: [brainstorm, research, scout, "data?", "design?", plan, engineer, test, review]
  team: hard
