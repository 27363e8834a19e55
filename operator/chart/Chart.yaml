apiVersion: v2
name: reference-gpu-operator
description: The reference operator of gpu-operator-conformance. It installs no kernel driver.
version: 0.1.0
appVersion: 0.1.0
