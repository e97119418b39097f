# Tells sops how to encrypt a new file. Berth does not read it.
creation_rules:
  - path_regex: \.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    age: age1eyqtsky5ghcymkgwj3xluqn6wnj6ph8naz56ssjt5z2gxc4auvesprrst2
stores:
  yaml:
    indent: 2
