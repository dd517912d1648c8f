workflow: expense_approval
input: {expenseId: E-310, amountCents: 18400, manager: maria, director: dev}
mocks:
  notify_manager: {}
  notify_director: {}
  reimburse: {output: {transferId: transfer-E-310}}

cases:
  - name: the manager approves, and the claim is paid
    mocks:
      manager_review: {output: {decision: approved}, takes: 3h}
    expect:
      output: {verdict: {decision: approved}, payment: {transferId: transfer-E-310}}
      notRan: [notify_director]
      tasks:
        reimburse: {input: {expenseId: E-310, amountCents: 18400}}

  - name: the manager rejects
    mocks:
      manager_review: {output: {decision: rejected}}
    expect:
      output: {verdict: {decision: rejected}, payment: null}
      notRan: [reimburse]

  - name: the console's inbox approves
    mocks:
      manager_review: {output: {approved: true}}
    expect:
      output: {verdict: {decision: approved}}
      ran: [reimburse]

  - name: the console's inbox rejects by failing the task, which is no reason to escalate
    mocks:
      manager_review: {status: FAILED_WITH_TERMINAL_ERROR, output: {approved: false}}
    expect:
      output: {verdict: {decision: rejected, approved: false}}
      notRan: [notify_director, reimburse]

  - name: after two days the director decides instead
    mocks:
      manager_review: {never: answers}
      director_review: {output: {decision: approved}, takes: 1h}
    expect:
      elapsed: 2d 1h
      ran: [reimburse]
      tasks:
        notify_director: {input: {approver: dev}}

  - name: a claim that nobody answers is rejected
    mocks:
      manager_review: {never: answers}
      director_review: {never: answers}
    expect:
      output: {verdict: {decision: rejected, note: Nobody answered in time.}}
      elapsed: 3d
      notRan: [reimburse]
