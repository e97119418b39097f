# Encrypted for demo-only.agekey. Change it with: sops edit payments.sops.yaml
apiVersion: v1
kind: Secret
metadata:
  name: payments
stringData:
  PAYMENTS_TOKEN: ENC[AES256_GCM,data:Kr1e2B8Y14Bn55KRbyRUOz8z,iv:vblBXkJglOUEdbbAZQFygwiYPpxH7gXD0SLMXcBWQr8=,tag:E1kvv/FakPFZg/2x50IP+g==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBGWHJ1RmpYbTRQL0ltSnMv
        MW5VMzc1Wk5mVEF3Vmp4Z0had1dmUDZhaUI4ClVVT0F2Z2NpV25Uclp5cHlOY0h3
        anZFSHI0ZzlJeHFKc2tjbU9MSjhxMEkKLS0tIHRhaUEwTkI4OVdZS2s3akFZcVJL
        Y2RVOC9DT2hCRytqQkY5bU9iRDhrQ2sKSy4owqEr1jenFq9EmnLoNnM3DdKbYh/p
        fUTVvkJgYLL2ZH/kh/81abQ+jOQ1bUhvxVWLwTfTSTs2di/XgQsSKw==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1eyqtsky5ghcymkgwj3xluqn6wnj6ph8naz56ssjt5z2gxc4auvesprrst2
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-27T13:39:29Z"
  mac: ENC[AES256_GCM,data:U6Tu+Ac/+S/HdZiSrX+JqXPIC6OElPqo0UAeQcx3EzHvQHf1MaWojdFK/m57rsfSPXzmxQKEI7njAPRxl4A3CR1UL87UjHq+CVYsYEatUOq9wTYOX8FVA/jc5UKKb4AmYMwGdJ4ThEQ2t5lmk2kbyeio4AgN4KdcJLXIZo/RvxA=,iv:owT74IF4qVqw55aLdrw30ijsmK3IIVerO8KxDmrEMlk=,tag:/z26wkIF0S51K2/CEdhjKw==,type:str]
  version: 3.13.1
