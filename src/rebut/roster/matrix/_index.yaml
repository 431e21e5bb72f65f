domains:
  backend:
    - skill: api-design
      relevance_mapping: ["backend:*", "architecture:*", "planning:plan", "*:review"]
    - skill: rate-limiting
      relevance_mapping: ["backend:*", "security:*", "planning:plan", "*:test", "*:review"]
    - skill: background-jobs
      relevance_mapping: ["backend:*", "planning:plan", "*:debug", "*:review"]
  quality:
    - skill: concurrency-bugs
      relevance_mapping: ["*:debug", "backend:*", "performance:*", "*:review"]
    - skill: unit-testing
      relevance_mapping: ["*:test", "quality:*"]
  data:
    - skill: sql-migrations
      relevance_mapping: ["data:*", "backend:*", "devops:*", "planning:plan"]
    - skill: query-tuning
      relevance_mapping: ["data:*", "performance:*", "backend:*", "*:debug"]
  performance:
    - skill: caching
      relevance_mapping: ["performance:*", "backend:*", "architecture:*", "planning:plan", "*:debug"]
    - skill: finding-bottlenecks
      relevance_mapping: ["performance:*", "*:debug", "backend:*"]
  security:
    - skill: authentication
      relevance_mapping: ["security:*", "backend:*", "planning:plan", "*:review"]
    - skill: untrusted-input
      relevance_mapping: ["security:*", "backend:*", "frontend:*", "*:review"]
  frontend:
    - skill: accessibility
      relevance_mapping: ["frontend:*", "design:*", "mobile:*", "*:review"]
    - skill: component-state
      relevance_mapping: ["frontend:*", "mobile:*", "*:debug", "planning:plan"]
  mobile:
    - skill: offline-sync
      relevance_mapping: ["mobile:*", "planning:plan", "data:*"]
  game:
    - skill: game-loop
      relevance_mapping: ["game:*"]
  devops:
    - skill: release-pipelines
      relevance_mapping: ["devops:*", "planning:plan", "backend:*"]
  docs:
    - skill: technical-writing
      relevance_mapping: ["docs:*", "product:*"]
