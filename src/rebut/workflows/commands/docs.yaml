about: write or update documentation
variants:
  core: [scout, docs]
  business: [scout, requirements, docs]
  audit: [scout, security-review, docs]
