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
    - name: Install Berth
      shell: bash
      # A job may preview several fleets, and installs once.
      run: |
        if [ ! -f "$GITHUB_ACTION_PATH/.preview/dist/cli/main.js" ]; then
          rm -rf "$GITHUB_ACTION_PATH/.preview"
          node "$GITHUB_ACTION_PATH/scripts/install-preview.mjs" "$GITHUB_ACTION_PATH/.preview"
        fi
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
        node "$GITHUB_ACTION_PATH/.preview/dist/cli/main.js" preview "${flags[@]}" -- "$FOLDER"
