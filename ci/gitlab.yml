# Reviews each merge request with Rebut. docs/ci.md says how to include this file, and what its variables mean.
rebut:
  stage: test
  image: python:3.13-bookworm
  needs: []
  interruptible: true
  # Two jobs that posted at once could each add the same comment.
  resource_group: rebut-$CI_MERGE_REQUEST_IID
  # A project's default before_script, cache or services would bring the merge request's code beside the tokens.
  inherit:
    default: [tags]
  before_script: []
  after_script: []
  rules:
    # A fork's pipeline has none of the project's variables, or else runs a stranger's .gitlab-ci.yml with them.
    - if: $CI_MERGE_REQUEST_IID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  variables:
    REBUT_CI_POST: "true"
  script:
    - |
      REBUT_CI_STATE=$(mktemp -d)
      export REBUT_CI_STATE REBUT_CI_PR="$CI_MERGE_REQUEST_IID" REBUT_CI_BASE="$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      git init --quiet "$REBUT_CI_STATE/source"
      git -C "$REBUT_CI_STATE/source" fetch --quiet --depth=1 -- \
        "${REBUT_CI_REPOSITORY:?Set it to the address of a clone of Rebut.}" "${REBUT_CI_REF:?Set it to a commit of Rebut.}"
      git -C "$REBUT_CI_STATE/source" checkout --quiet FETCH_HEAD
      job="$REBUT_CI_STATE/source/ci/job.sh"
    - bash "$job" check_out_base
    - bash "$job" install_sandbox
    - bash "$job" install_rebut
    - bash "$job" set_up_project
    - bash "$job" review
    - rm -rf rebut-review && cp -R "$REBUT_CI_STATE/results" rebut-review
    - bash "$job" post
    - bash "$job" finish
  artifacts:
    when: always
    expose_as: Rebut review
    paths: [rebut-review/]

# `extends: .rebut-cache` keeps downloads and the result for the next push. Any job of the project can write to a cache.
.rebut-cache:
  variables:
    REBUT_CI_CACHE: $CI_PROJECT_DIR/.rebut-cache
  cache:
    key: rebut-$CI_MERGE_REQUEST_IID
    paths: [.rebut-cache/]
    when: always
