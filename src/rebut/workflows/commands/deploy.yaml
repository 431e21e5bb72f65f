about: deploy, release, roll back, or check readiness to ship
variants:
  check: [review, checks, readiness]
  preview: [review, checks, deploy, verify]
  production: [review, checks, deploy, verify]
  rollback: [checks, deploy, verify]
