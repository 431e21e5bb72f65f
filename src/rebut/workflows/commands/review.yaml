about: review existing code or a change
variants:
  fast: [quick-review]
  hard: [review]
  team: hard
phases:
  quick-review: {agent: reviewer, does: review, one_reviewer: true, exit: [no_blocker]}
