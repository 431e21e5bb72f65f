about: find the cause of a fault or of slowness, changing no code
variants:
  fast: [debug]
  hard: [scout, reproduce, root-cause, plan]
  team: hard
