# Copy this job into .gitlab-ci.yml, and set two CI/CD variables:
#   BERTH_SOURCE       Berth's Git URL and a commit, such as git+https://git.example.com/berth.git#COMMIT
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
    - npm install --prefix /tmp/berth --no-audit --no-fund "$BERTH_SOURCE"
    - export PATH="/tmp/berth/node_modules/.bin:$PATH"
  script:
    - BERTH_GIT_TOKEN="$BERTH_FORGE_TOKEN" berth preview --repo "$CI_MERGE_REQUEST_PROJECT_URL.git" "$FLEET_PATH"
