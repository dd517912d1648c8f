.by_key: &by_key {SWITCH: sw, evaluatorType: value-param, expression: k, input: {k: "${workflow.input.k}"}}

an_unmatched_value_takes_the_default:
  tasks: [{<<: *by_key, decisionCases: {left: [a]}, defaultCase: [d]}]
  start: {input: {k: LEFT}}
  steps: [{complete: d}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, d]}

an_unmatched_value_without_a_default_runs_nothing:
  tasks: [{<<: *by_key, decisionCases: {left: [a]}}, z]
  start: {input: {k: up}}
  expect: {tasks: [sw SWITCH: {input: {k: up, case: up}}, z SCHEDULED]}

an_empty_case_of_a_switch_runs_nothing:
  tasks: [{<<: *by_key, decisionCases: {left: [], right: [a]}, defaultCase: [d]}, z]
  start: {input: {k: left}}
  expect: {tasks: [sw SWITCH, z SCHEDULED]}

an_empty_case_of_a_decision_runs_the_default:
  tasks: [{DECISION: sw, caseValueParam: k, input: {k: left}, decisionCases: {left: [], right: [a]}, defaultCase: [d]}]
  expect: {tasks: [sw DECISION, d SCHEDULED]}

values_are_matched_as_text:
  tasks:
    - {<<: *by_key, decisionCases: {"null": [a]}}
    - {SWITCH: flag, evaluatorType: value-param, expression: k, input: {k: true}, decisionCases: {"true": [b]}}
    - {SWITCH: sum, evaluatorType: javascript, expression: $.k + 1, input: {k: 1}, decisionCases: {"2": [c]}}
  steps: [{complete: [a, b, c]}]
  expect: {status: COMPLETED, tasks: [sw SWITCH, a, flag SWITCH, b, sum SWITCH, c]}

a_decision_can_run_a_script:
  tasks: [{DECISION: sw, caseExpression: "$.n % 2 ? 'odd' : 'even'", input: {n: 3}, decisionCases: {odd: [a], even: [b]}}]
  expect: {tasks: [sw DECISION: {output: {caseOutput: [odd]}}, a SCHEDULED]}

a_script_error_fails_the_workflow:
  tasks: [first, {SWITCH: sw, evaluatorType: javascript, expression: $.k.no.such, input: {k: {}}, decisionCases: {x: [a]}}]
  steps: [{complete: first}]
  expect: {status: FAILED, tasks: [first, sw SWITCH FAILED]}

an_unknown_evaluator_fails_the_workflow:
  tasks: [first, {<<: *by_key, evaluatorType: abacus, decisionCases: {x: [a]}}]
  steps: [{complete: first}]
  expect: {status: FAILED, tasks: [first]}

the_first_task_of_a_case_cannot_read_its_switch:
  tasks:
    - <<: *by_key
      decisionCases:
        left:
          - {SIMPLE: a, input: &read {chosen: "${sw.output.selectedCase}"}}
          - {SIMPLE: b, input: *read}
  start: {input: {k: left}}
  steps: [{complete: a}]
  expect: {tasks: [sw SWITCH, a: {input: {chosen: null}}, b SCHEDULED: {input: {chosen: left}}]}

an_exclusive_join_falls_back_to_its_default:
  tasks: [first, {<<: *by_key, decisionCases: {left: [a]}}, {EXCLUSIVE_JOIN: j, joinOn: [a], defaultExclusiveJoinTask: [first]}]
  steps: [{complete: first, output: {from: first}}]
  expect: {status: COMPLETED, output: {from: first}, tasks: [first, sw SWITCH, j EXCLUSIVE_JOIN]}
