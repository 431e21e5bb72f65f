about: answer a question about the code or a technology
variants:
  fast: [scout, answer]
  hard: [clarify, scout, research, answer]
