about: write an implementation plan, changing no code
variants:
  fast: [scout, plan]
  hard: [research, scout, "design?", adversarial-plan]
  team: hard
