apiVersion: v2
name: search
description: Product search.
version: 0.4.0
appVersion: "8.1.0"
