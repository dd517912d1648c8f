workflow: delayed_message
now: 2031-01-01T09:00:00Z
input:
  queue: reminders
  message: {text: Your trial ends tomorrow.}

cases:
  - name: it is sent after a delay
    input: {delay: 30 days}
    expect:
      output: {deliveredTo: "sqs:reminders"}
      elapsed: 30d
      tasks:
        deliver: {input: {message: {text: Your trial ends tomorrow.}}}

  - name: it is sent at an instant
    input: {at: 2031-01-02T17:30:00Z}
    expect:
      elapsed: 1d 8h 30m
      notRan: [hold_for]

  - name: a queue that is down is tried again
    input: {delay: 1h}
    mocks:
      deliver: [{status: FAILED, reason: SQS did not answer.}, {}]
    expect:
      elapsed: 1h 1m
      tasks:
        deliver: {attempts: 2}
