about: design a user interface or a user flow
also_called: [ui]
variants:
  fast: [scout, design]
  hard: [brainstorm, research, scout, design, review]
  team: hard
