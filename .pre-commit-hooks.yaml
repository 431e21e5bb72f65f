- id: rebut
  name: Rebut
  description: Reviews what is staged, and stops the commit if a finding blocks.
  language: python
  # Without -I, a folder named rebut in the project would be imported in its place.
  entry: python -I -m rebut.cli.pre_commit
  pass_filenames: false
  # A commit that only deletes files has none to pass.
  always_run: true
  # Shows findings that do not block, too.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
