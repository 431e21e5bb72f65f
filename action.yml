name: Rebut
description: Reviews a pull request, proves its findings with tests, and comments on their lines.
branding:
  icon: check-circle
  color: gray-dark

inputs:
  model:
    description: The seat that reviews, such as anthropic:claude-sonnet-5-5. The default is that of the base's rebut.toml.
    default: ""
  setup:
    description: Shell commands that install the project's dependencies. They run on the base branch's files.
    default: ""
  max-cost:
    description: The most to spend on one review, in US dollars.
    default: ""
  fail-on:
    description: The findings that fail the job. One of critical, moderate, low and reproduced.
    default: ""
  arguments:
    description: More arguments for `rebut review`.
    default: ""
  folder:
    description: The project's folder in the repository.
    default: "."
  post:
    description: Whether to comment on the pull request. It takes write permission for pull-requests.
    default: "true"
  sarif:
    description: Whether to send the findings to code scanning. It takes write permission for security-events, and read permission for actions.
    default: "false"
  cache:
    description: Whether to keep downloads and the result for the next push. Other jobs of the pull request can write to that cache.
    default: "false"
  token:
    description: Reads the pull request and posts the review.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: That of `rebut review`. Empty if there was no review.
    value: ${{ steps.result.outputs.exit-code }}
  results:
    description: The folder that has review.html, review.md, review.sarif and result.json.
    value: ${{ runner.temp }}/rebut/results

# Values reach the script as variables, never as part of a command, so that no input or branch name is run as code.
runs:
  using: composite
  steps:
    - name: Check the event
      id: event
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
        REBUT_CI_FOLDER: ${{ inputs.folder }}
        REBUT_CI_HEAD: ${{ github.event.pull_request.head.sha }}
        REBUT_CI_HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        REBUT_CI_USES_CACHE: ${{ inputs.cache == 'true' }}
      run: bash "$GITHUB_ACTION_PATH/ci/job.sh" check_github_event

    - name: Check out the base branch
      if: steps.event.outputs.review == 'true'
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
        REBUT_CI_BASE: ${{ github.event.pull_request.base.ref }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/ci/job.sh" check_out_base

    - name: Restore downloads
      id: downloads
      if: steps.event.outputs.review == 'true' && inputs.cache == 'true'
      uses: actions/cache/restore@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
      with:
        path: ${{ runner.temp }}/rebut/cache/downloads
        key: ${{ steps.event.outputs.name }}/downloads-${{ runner.os }}-${{ runner.arch }}-${{ github.event.pull_request.number }}

    - name: Restore the last result
      id: previous
      if: steps.event.outputs.review == 'true' && inputs.cache == 'true'
      uses: actions/cache/restore@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
      with:
        path: ${{ runner.temp }}/rebut/cache/previous.json
        key: ${{ steps.event.outputs.name }}/result-${{ github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.event.outputs.name }}/result-${{ github.event.pull_request.number }}-

    - name: Install Rebut, its sandbox and the project's dependencies
      if: steps.event.outputs.review == 'true'
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
        REBUT_CI_FOLDER: ${{ inputs.folder }}
        REBUT_CI_SETUP: ${{ inputs.setup }}
      run: |
        bash "$GITHUB_ACTION_PATH/ci/job.sh" install_sandbox
        bash "$GITHUB_ACTION_PATH/ci/job.sh" install_rebut
        bash "$GITHUB_ACTION_PATH/ci/job.sh" set_up_project

    - name: Save downloads
      if: steps.event.outputs.review == 'true' && inputs.cache == 'true' && steps.downloads.outputs.cache-hit != 'true'
      uses: actions/cache/save@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
      with:
        path: ${{ runner.temp }}/rebut/cache/downloads
        key: ${{ steps.downloads.outputs.cache-primary-key }}

    - name: Review
      id: result
      if: steps.event.outputs.review == 'true'
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
        REBUT_CI_FOLDER: ${{ inputs.folder }}
        REBUT_CI_PR: ${{ github.event.pull_request.number }}
        REBUT_CI_MODEL: ${{ inputs.model }}
        REBUT_CI_MAX_COST: ${{ inputs.max-cost }}
        REBUT_CI_FAIL_ON: ${{ inputs.fail-on }}
        REBUT_CI_ARGUMENTS: ${{ inputs.arguments }}
        REBUT_CI_POST: ${{ inputs.post == 'true' }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        bash "$GITHUB_ACTION_PATH/ci/job.sh" without_workflow_commands review
        bash "$GITHUB_ACTION_PATH/ci/job.sh" tell_github

    - name: Post the review
      if: steps.result.outputs.exit-code != ''
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
        REBUT_CI_FOLDER: ${{ inputs.folder }}
        REBUT_CI_POST: ${{ inputs.post == 'true' }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/ci/job.sh" without_workflow_commands post

    - name: Upload the report
      if: ${{ !cancelled() && steps.result.outputs.exit-code != '' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.event.outputs.name }}
        path: ${{ runner.temp }}/rebut/results
        overwrite: true

    - name: Save the result
      if: ${{ !cancelled() && steps.result.outputs.complete-at != '' && inputs.cache == 'true' }}
      uses: actions/cache/save@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
      with:
        path: ${{ runner.temp }}/rebut/cache/previous.json
        key: ${{ steps.previous.outputs.cache-primary-key }}

    # Only a complete review, since code scanning closes each alert that a new upload lacks.
    - name: Send the findings to code scanning
      if: ${{ !cancelled() && steps.result.outputs.complete-at != '' && inputs.sarif == 'true' }}
      uses: github/codeql-action/upload-sarif@95e58e9a2cdfd71adc6e0353d5c52f41a045d225 # v4.35.2
      with:
        sarif_file: ${{ runner.temp }}/rebut/results/review.sarif
        category: ${{ steps.event.outputs.name }}
        ref: refs/pull/${{ github.event.pull_request.number }}/head
        sha: ${{ steps.result.outputs.complete-at }}
        # Given the real checkout, it would take that commit in place of `sha`.
        checkout_path: ${{ runner.temp }}/rebut/results

    - name: Restore the checkout
      if: ${{ !cancelled() && steps.event.outputs.review == 'true' }}
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
      run: bash "$GITHUB_ACTION_PATH/ci/job.sh" restore_checkout

    - name: Give the verdict
      if: steps.result.outputs.exit-code != ''
      shell: bash
      env:
        REBUT_CI_STATE: ${{ runner.temp }}/rebut
      run: bash "$GITHUB_ACTION_PATH/ci/job.sh" finish
