about: write a report or a summary for people
variants:
  fast: [draft, finish]
  hard: [research, scout, draft, finish]
  team: hard
