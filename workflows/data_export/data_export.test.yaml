workflow: data_export
input: {customerId: C-77, format: csv}
mocks:
  start: {output: {jobId: job-1, statusUrl: "https://exports.example/job-1"}}
  send_link: {}
  apologise: {}
  close: {}

cases:
  - name: polling backs off, and outlasts an outage
    mocks:
      await_file:
        - {response: {body: {state: running}}}
        - {response: {statusCode: 503}}
        - {response: {body: {state: ready, file: exports/C-77.csv}}}
    expect:
      output: {file: exports/C-77.csv, failedAt: null}
      elapsed: 3s
      ran: [close]
      notRan: [apologise]
      tasks:
        send_link: {input: {text: "Your export is ready: exports/C-77.csv"}}

  - name: a failed job is caught, and closed all the same
    mocks:
      await_file: {response: {body: {state: failed}}}
    expect:
      output: {failedAt: await_file}
      ran: [apologise]
      notRan: [send_link]
      tasks:
        close: {input: {jobId: job-1}}

  - name: a job that never ends is given up on
    mocks:
      await_file: {response: {body: {state: running}}}
    expect:
      ran: [apologise, close]
      tasks:
        await_file: {status: FAILED, reason: not met in 30 polls, elapsed: 24m 3s}
