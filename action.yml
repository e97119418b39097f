name: Berth preview
description: Shows on a pull request where replicas will go, and sets a commit status.
branding:
  icon: anchor
  color: blue

inputs:
  path:
    description: The fleet's folder, from the repository's root.
    default: .
  status-branch:
    description: The branch that Berth reports to.
    default: berth/status
  plugins:
    description: Placement plugins, one file a line. They run with the token, so check them out from the base branch.
    default: ""
  token:
    description: A token that can read contents, and write pull requests and commit statuses.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Build Berth
      shell: bash
      run: npm ci --prefix "$GITHUB_ACTION_PATH" --include=dev --no-audit --no-fund
    - name: Preview
      shell: bash
      env:
        BERTH_FORGE_TOKEN: ${{ inputs.token }}
        BERTH_GIT_TOKEN: ${{ inputs.token }}
        FOLDER: ${{ inputs.path }}
        STATUS_BRANCH: ${{ inputs.status-branch }}
        PLUGINS: ${{ inputs.plugins }}
      run: |
        flags=(--repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" --status-branch "$STATUS_BRANCH")
        while read -r plugin; do
          if [ -n "$plugin" ]; then flags+=(--plugin "$plugin"); fi
        done <<< "$PLUGINS"
        node "$GITHUB_ACTION_PATH/dist/cli/main.js" preview "${flags[@]}" -- "$FOLDER"
