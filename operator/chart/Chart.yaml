apiVersion: v2
name: reference-gpu-operator
description: The reference operator of gpu-operator-conformance. It installs no kernel driver.
version: 0.2.0
appVersion: 0.2.0
