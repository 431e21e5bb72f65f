about: explore ideas or options
variants:
  fast: [clarify, ideas]
  hard: [clarify, research, scout, recommend]
  team: hard
