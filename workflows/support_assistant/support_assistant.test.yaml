workflow: support_assistant
input: {llmProvider: openai, model: gpt-4o-mini, request: Please refund A-1042.}
mocks:
  ask:
    - output:
        finishReason: TOOL_CALLS
        toolCalls:
          - {name: look_up_order, inputParameters: {orderId: A-1042}}
          - {name: refund_order, inputParameters: {orderId: A-1042, amountCents: 4900}}
    - output: {finishReason: STOP, result: Done.}
  look_up: {output: {paidCents: 4900}}
  refund: {output: {refundedCents: 4900}}

cases:
  - name: an approved refund is paid
    mocks:
      approval: {output: {approved: true}}
    expect:
      output: {answer: Done.}
      ran: [look_up, refund]

  - name: a refund that is not approved is not paid
    mocks:
      approval: {output: {approved: false}}
    expect:
      output: {answer: Done.}
      notRan: [refund]

  - name: a model that never answers is stopped
    mocks:
      ask: {output: {finishReason: TOOL_CALLS, toolCalls: [{name: look_up_order, inputParameters: {orderId: A-1042}}]}}
    expect:
      status: FAILED
      ran: [give_up]

  - name: a turn with no call, or with a tool that was not offered, runs no tool
    mocks:
      ask:
        - output: {finishReason: TOOL_CALLS, toolCalls: []}
        - output: {finishReason: TOOL_CALLS, toolCalls: [{name: delete_order, inputParameters: {orderId: A-1042}}]}
        - output: {finishReason: STOP, result: I cannot do that.}
    expect:
      output: {answer: I cannot do that.}
      notRan: [look_up, approval, refund]
