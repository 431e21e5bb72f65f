#!/usr/bin/env bash
# The steps of a CI job that reviews a pull request. action.yml and gitlab.yml run each as `job.sh STEP`, in the checkout.
#
# The job holds tokens, so the pull request's files must not be where any program but Rebut's sandbox would run them.
# `check_out_base` therefore comes first, and all that follows works on the base branch.
#
# REBUT_CI_STATE is an empty folder outside the checkout, and REBUT_CI_PR and REBUT_CI_BASE are the pull request's
# number and base branch. docs/ci.md has the other variables.
set -euo pipefail

# Rebut would take these for misspelt settings.
export -n "${!REBUT_CI_@}"

UV_VERSION=0.13.8
source_folder=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
state=$REBUT_CI_STATE
results=$state/results
cache=${REBUT_CI_CACHE:-$state/cache}
rebut=("${REBUT_CI_PROGRAM:-$state/venv/bin/rebut}" -C "${REBUT_CI_FOLDER:-.}")
mkdir -p "$results"

refuse() {
  echo "Error: $*" >&2
  exit 2
}

# `setup` may have pointed git at hooks among the project's files, which a checkout replaces with the pull request's.
git() {
  command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c advice.detachedHead=false "$@"
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

# Prints a value from the review's JSON result, by its keys.
result_field() {
  python3 -I -c 'import functools, json, sys
print(functools.reduce(dict.get, sys.argv[1:], json.load(sys.stdin)))' "$@" <"$results/result.json"
}

# Decides from the event whether GitHub's job goes on, and gives the answer as the step's output `review`.
check_github_event() {
  [ "$RUNNER_OS" = Linux ] || refuse "Rebut's action needs a Linux runner, such as ubuntu-latest, not $RUNNER_OS."
  case $GITHUB_EVENT_NAME in
    pull_request)
      if [ "$REBUT_CI_HEAD_REPOSITORY" != "$GITHUB_REPOSITORY" ]; then
        pass_over "it is from a fork"
      elif [ "$GITHUB_ACTOR" = "dependabot[bot]" ]; then
        pass_over "Dependabot pushed it"
      fi
      ;;
    pull_request_target) refuse_unsafe_target ;;
    *) refuse "Rebut's action reviews pull requests. Run it on pull_request, not on $GITHUB_EVENT_NAME." ;;
  esac
  echo review=true >>"$GITHUB_OUTPUT"
  echo "name=$(review_name)" >>"$GITHUB_OUTPUT"
}

pass_over() {
  echo "::notice::Rebut did not review this pull request: $1, so this job lacks the repository's secrets."
  echo review=false >>"$GITHUB_OUTPUT"
  exit 0
}

# Names the artifact, the caches and the alerts, so that the reviews of two folders do not replace each other's.
review_name() {
  local folder=${REBUT_CI_FOLDER#./}
  case $folder in
    "" | .) echo rebut-review ;;
    *) printf 'rebut-review-%s' "${folder%/}" | tr '/\\":<>|*?,' - ;;
  esac
}

# This event gives a stranger's pull request a job with secrets. If its files are here, a step may have run them.
refuse_unsafe_target() {
  local remedy="Use actions/checkout once, with no ref, and fetch nothing else: Rebut fetches the pull request itself."
  local repository
  [ "${REBUT_CI_USES_CACHE:-}" != true ] || refuse "A job on pull_request_target may not use a cache. Leave out \`cache\`."
  require_checkout
  if [ "$(git rev-parse HEAD)" != "$GITHUB_SHA" ] || ! git diff --quiet HEAD; then
    refuse "On pull_request_target, the checkout must be the event's own commit, unchanged. $remedy"
  fi
  while IFS= read -r -d '' repository; do
    if GIT_NO_LAZY_FETCH=1 git --git-dir "$repository" cat-file -e "$REBUT_CI_HEAD^{commit}" 2>/dev/null; then
      refuse "On pull_request_target, no earlier step may fetch the pull request, but $repository has it. $remedy"
    fi
  done < <(find . -maxdepth 4 -name .git -prune -print0)
}

require_checkout() {
  [ -e .git ] || refuse "There is no checkout in $PWD. Add the step actions/checkout before this one."
}

# The sandbox shows these folders to the pull request's code, for the programs in them.
refuse_visible_runner() {
  local folder
  for folder in "$(pwd -P)" "$(cd "$state" && pwd -P)"; do
    case $folder in
      /opt/* | /usr/* | /etc/*)
        refuse "The runner works in $folder, so the sandbox would show its credentials. Move it to /home or /srv."
        ;;
    esac
  done
}

# Gives git the job's token through this step's environment, so that it is stored nowhere.
authorize_git() {
  local key="http.$GITHUB_SERVER_URL/.extraheader" login
  login=$(printf 'x-access-token:%s' "$GITHUB_TOKEN" | base64 | tr -d '\n')
  # The empty value drops any header that actions/checkout stored. GitHub refuses a request with two.
  export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=$key GIT_CONFIG_VALUE_0=
  export GIT_CONFIG_KEY_1=$key GIT_CONFIG_VALUE_1="Authorization: Basic $login"
}

check_out_base() {
  local fetch=(fetch --quiet --no-tags --no-recurse-submodules)
  require_checkout
  refuse_visible_runner
  [ -z "${GITHUB_ACTIONS:-}" ] || authorize_git
  [ "$(git rev-parse --is-shallow-repository)" = false ] || fetch+=(--depth=1)
  git "${fetch[@]}" origin "refs/heads/$REBUT_CI_BASE"
  git rev-parse HEAD >"$state/first-commit"
  if [ -z "$(git config --get-regexp '^submodule\..*\.url$')" ]; then
    git checkout --quiet --force --detach FETCH_HEAD
    return
  fi
  # The pull request chose these submodules' commits too.
  git submodule --quiet deinit --force --all
  git checkout --quiet --force --detach FETCH_HEAD
  git submodule --quiet sync --recursive
  git submodule --quiet update --init --recursive --force
}

use_download_cache() {
  export UV_CACHE_DIR=$cache/downloads/uv PIP_CACHE_DIR=$cache/downloads/pip npm_config_cache=$cache/downloads/npm
}

install_debian_package() {
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1" >/dev/null
}

sandbox_starts() {
  bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/sh -c : 2>/dev/null
}

# Where this fails the review goes on, runs none of the pull request's code, and says so.
install_sandbox() {
  command -v bwrap >/dev/null || install_debian_package bubblewrap || true
  # Ubuntu forbids the namespaces that bubblewrap needs. Only a machine that is thrown away is changed to allow them.
  if ! sandbox_starts && [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
    as_root sysctl -q kernel.apparmor_restrict_unprivileged_userns=0 || true
  fi
  sandbox_starts || echo "Warning: the sandbox does not start on this runner, so no check or test will be run." >&2
}

# In an environment of its own, which is not put on the PATH, so that the project's tests keep the project's Python.
install_rebut() {
  [ ! -x "${rebut[0]}" ] || return 0
  [ -z "${REBUT_CI_PROGRAM:-}" ] || refuse "$REBUT_CI_PROGRAM is not a program. Give the absolute path of \`rebut\`."
  local uv=$state/uv/bin/uv pins=$source_folder/requirements.txt
  use_download_cache
  # Away from the project's own settings for uv and pyenv.
  cd "$state"
  python3 -I -m pip --version >/dev/null 2>&1 || install_debian_package python3-pip
  PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore \
    python3 -I -m pip install --quiet --disable-pip-version-check --target uv "uv==$UV_VERSION"
  "$uv" venv --quiet --no-project --python '>=3.11' venv
  "$uv" pip install --quiet --python venv --constraints "$pins" --build-constraints "$pins" "$source_folder"
}

# The user's command for installing the project's dependencies.
set_up_project() {
  use_download_cache
  cd "${REBUT_CI_FOLDER:-.}" 2>/dev/null || refuse "The base branch has no folder $REBUT_CI_FOLDER."
  env -u GITLAB_TOKEN bash -e -o pipefail -c "${REBUT_CI_SETUP:-}"
}

# A failing review does not fail this step, since it is still to be posted. `finish` gives its exit code.
review() {
  local flags=(--pr "$REBUT_CI_PR" --trust-project --json --sarif "$results/review.sarif") word code=0
  [ -z "${REBUT_CI_MODEL:-}" ] || flags+=(--model "$REBUT_CI_MODEL")
  [ -z "${REBUT_CI_MAX_COST:-}" ] || flags+=(--max-cost "$REBUT_CI_MAX_COST")
  [ -z "${REBUT_CI_FAIL_ON:-}" ] || flags+=(--fail-on "$REBUT_CI_FAIL_ON")
  # When they are posted, the comments carry the findings from one push to the next.
  if [ "$REBUT_CI_POST" != true ] && [ -s "$cache/previous.json" ]; then
    flags+=(--previous "$cache/previous.json")
  fi
  # xargs splits at spaces and respects quotes, as a shell does, but expands nothing.
  printf '%s' "${REBUT_CI_ARGUMENTS:-}" | xargs -r printf '%s\0' >"$state/arguments" ||
    refuse "The job's arguments have a quote that is not closed."
  while IFS= read -r -d '' word; do
    case $word in
      --allow-unsandboxed) refuse "--allow-unsandboxed would run the pull request's code beside this job's tokens." ;;
      --fix | --post | --dry-run) refuse "$word cannot be among the job's arguments." ;;
    esac
    flags+=("$word")
  done <"$state/arguments"

  "${rebut[@]}" review "${flags[@]}" >"$results/result.json" </dev/null || code=$?
  echo "$code" >"$state/exit-code"
  if has_findings; then
    result_field headline
    "${rebut[@]}" show "$(result_field run_id)" --format html >"$results/review.html"
    "${rebut[@]}" show "$(result_field run_id)" >"$results/review.md"
  fi
  if is_complete; then
    mkdir -p "$cache"
    cp "$results/result.json" "$cache/previous.json"
  fi
}

# Whether the review got as far as a result, even one that is inconclusive or waits for more budget.
has_findings() {
  grep -qx '[0134]' "$state/exit-code"
}

is_complete() {
  grep -qx '[01]' "$state/exit-code" && [ "$(result_field outcome stopped_by)" = None ]
}

post() {
  if [ "$REBUT_CI_POST" = true ] && has_findings; then
    "${rebut[@]}" post "$(result_field run_id)" </dev/null
  fi
}

# GitHub obeys commands in a step's output, where models' text and the pull request's could otherwise forge one.
without_workflow_commands() {
  resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "::stop-commands::$resume"
  trap 'echo "::$resume::"' EXIT
  "$@" 2>&1
}

tell_github() {
  echo "exit-code=$(cat "$state/exit-code")" >>"$GITHUB_OUTPUT"
  if has_findings; then
    # A step's summary may have 1 MiB.
    head -c 1000000 "$results/review.md" >>"$GITHUB_STEP_SUMMARY"
  fi
  if is_complete; then
    echo "complete-at=$(result_field outcome pull_request head)" >>"$GITHUB_OUTPUT"
  fi
}

restore_checkout() {
  [ ! -s "$state/first-commit" ] || git checkout --quiet --force --detach "$(cat "$state/first-commit")"
}

finish() {
  local code
  code=$(cat "$state/exit-code")
  [ "$code" = 0 ] || echo "Rebut's review ended with exit code $code." >&2
  exit "$code"
}

"$@"
