workflow: build_pipeline
input: {repository: acme/teapot, commit: 9fceb02}
mocks:
  compile: {output: {artifact: teapot-9fceb02.tar}, takes: 3m}
  unit: {takes: 2m}

cases:
  - name: the suites run side by side, and then the artifact is published
    mocks:
      integration: {takes: 10m}
      publish: {output: {location: releases/teapot-9fceb02.tar}}
    expect:
      output: {commit: 9fceb02, location: releases/teapot-9fceb02.tar}
      elapsed: 13m
      tasks:
        integration: {input: {suite: integration, artifact: teapot-9fceb02.tar}}

  - name: a failed suite is not retried, and nothing is published
    mocks:
      integration: {status: FAILED, reason: 3 tests failed, takes: 10m}
    expect:
      status: FAILED
      reason: 3 tests failed
      notRan: [publish]
      tasks:
        integration: {attempts: 1}
