# Copy this job into .gitlab-ci.yml, and set two CI/CD variables:
#   BERTH_SOURCE       Berth's Git URL and a commit's full id, such as git+https://git.example.com/berth.git#COMMIT
#   BERTH_FORGE_TOKEN  a masked project access token with the api scope and the Developer role
berth-preview:
  image: node:22
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  resource_group: berth-preview-$CI_MERGE_REQUEST_IID
  variables:
    GIT_STRATEGY: none
    FLEET_PATH: .
  before_script:
    - berth="$(mktemp -d)" url="${BERTH_SOURCE#git+}"
    - git init -q "$berth"
    - git -C "$berth" fetch -q --depth 1 "${url%#*}" "${url##*#}"
    - git -C "$berth" checkout -q FETCH_HEAD
    - node "$berth/scripts/install-preview.mjs" "$berth/.preview"
  script:
    - BERTH_GIT_TOKEN="$BERTH_FORGE_TOKEN" node "$berth/.preview/dist/cli/main.js" preview --repo "$CI_MERGE_REQUEST_PROJECT_URL.git" "$FLEET_PATH"
