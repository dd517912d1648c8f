# Each subject runs in every place of ../containers.yaml. `@` stands for the loop's suffix, or for nothing.

simple:
  tasks: [{SIMPLE: x, input: {n: 1}}]
  steps: [{complete: x, polled: {referenceTaskName: x@, input: {n: 1}}, output: {by: x@}}]
  records: [x@: {pollCount: 1, workerId: conformance}]
  read: ${x.output.by}
  value: x@

dynamic:
  taskDefs: {chosen: {}}
  tasks: [{DYNAMIC: x, dynamicTaskNameParam: which, input: {which: ~chosen}}]
  steps: [{complete: chosen, output: {by: x@}}]
  records: [x@ ~chosen: {taskDefName: ~chosen}]
  read: ${x.output.by}
  value: x@

custom_type:
  taskDefs: {x: {}}
  tasks: [{CUSTOM: x, custom: SCAN, input: {page: 3}}]
  steps: [{complete: SCAN, echo: true}]
  records: [x@ ~SCAN: {taskDefName: ~x}]
  read: ${x.output}
  value: {page: 3}

switch_on_value:
  tasks:
    - {SWITCH: x, evaluatorType: value-param, expression: k, input: {k: q}, decisionCases: {p: [p], q: [q]}}
  steps: [{complete: q}]
  records: [x@ SWITCH: {taskDefName: SWITCH, input: {k: q, case: q, hasChildren: "true"}}, q@]
  read: ${x.output}
  value: {evaluationResult: [q], selectedCase: q}

switch_on_script:
  tasks:
    - SWITCH: x
      evaluatorType: javascript
      expression: "$.kg > 20 ? 'heavy' : 'light'"
      input: {kg: 31}
      decisionCases: {light: [p], heavy: [q]}
  steps: [{complete: q}]
  records: [x@ SWITCH, q@]
  read: ${x.output.selectedCase}
  value: heavy

decision:
  tasks: [{DECISION: x, caseValueParam: k, input: {k: q}, decisionCases: {p: [p], q: [q]}}]
  steps: [{complete: q}]
  records: [x@ DECISION: {taskDefName: DECISION, input: {case: q, hasChildren: "true"}}, q@]
  read: ${x.output}
  value: {caseOutput: [q]}

fork_and_join:
  tasks: [{FORK_JOIN: x, forkTasks: [[p], [q]]}, {JOIN: j, joinOn: [p, q]}]
  steps: [{complete: q, output: {n: 2}}, {complete: p, output: {n: 1}}]
  records: [x@ FORK: {taskDefName: FORK}, p@, q@, j@ JOIN: {taskDefName: JOIN}]
  read: ${j.output}
  value: {p@: {n: 1}, q@: {n: 2}}

exclusive_join:
  tasks:
    - {SWITCH: x, evaluatorType: value-param, expression: k, input: {k: q}, decisionCases: {p: [p], q: [q]}}
    - {EXCLUSIVE_JOIN: j, joinOn: [p, q]}
  steps: [{complete: q, output: {by: q@}}]
  records: [x@ SWITCH, q@, j@ EXCLUSIVE_JOIN]
  read: ${j.output}
  value: {by: q@}

dynamic_fork_of_inputs:
  except: [in_loop]
  taskDefs: {p: {}}
  tasks: [{FORK_JOIN_DYNAMIC: x, input: {forkTaskName: ~p, forkTaskInputs: [{n: 5}, six]}}, {JOIN: j}]
  steps: [{complete: [p, p], echo: true}]
  records: [x FORK, _~p_0 ~p, _~p_1 ~p, j JOIN]
  read: ${j.output}
  value: {_~p_0: {n: 5, __index: 0}, _~p_1: {input: six, __index: 1}}

dynamic_fork_of_tasks:
  taskDefs: {p: {}, q: {}}
  tasks:
    - FORK_JOIN_DYNAMIC: x
      dynamicForkTasksParam: list
      dynamicForkTasksInputParamName: inputs
      input:
        list: [{name: ~p, taskReferenceName: p, inputParameters: {own: 1, n: 0}}, {name: ~q, taskReferenceName: q}]
        inputs: {p: {n: 1}, q: {n: 2}}
    - {JOIN: j}
  steps: [{complete: [q, p], echo: true}]
  records: [x@ FORK, p@, q@, j@ JOIN]
  read: ${j.output}
  value: {p@: {own: 1, n: 1}, q@: {n: 2}}

dynamic_fork_of_pairs:
  taskDefs: {p: {}, q: {}}
  tasks:
    - FORK_JOIN_DYNAMIC: x
      dynamicForkJoinTasksParam: plan
      input:
        plan:
          dynamicTasks:
            - {taskName: ~p, referenceName: p, type: SIMPLE, input: {n: 1}}
            - {taskName: ~q, referenceName: q, type: SIMPLE, input: {n: 2}}
    - {JOIN: j}
  steps: [{complete: [q, p], echo: true}]
  records: [x@ FORK, p@, q@, j@ JOIN]
  read: ${j.output}
  value: {p@: {n: 1}, q@: {n: 2}}

loop_on_condition:
  except: [in_loop]
  tasks: [{DO_WHILE: x, loopCondition: $.p.more, loopOver: [p]}]
  steps: [{complete: p, output: {more: true}}, {complete: p, output: {more: false}}]
  records: [x DO_WHILE pass=2, p__1, p__2]
  read: ${x.output}
  value: {iteration: 2, "1": {p: {more: true}}, "2": {p: {more: false}}}

loop_on_items:
  except: [in_loop]
  tasks:
    - {SET_VARIABLE: fill, input: {fruit: [fig, pear]}}
    - DO_WHILE: x
      items: ${workflow.variables.fruit}
      loopCondition: ""
      loopOver: [{SIMPLE: p, input: {item: "${x.output.loopItem}", at: "${x.output.loopIndex}"}}]
  steps: [{complete: [p, p], echo: true}]
  records: [fill SET_VARIABLE, x DO_WHILE pass=2, p__1: {input: {item: fig, at: 0}}, p__2]
  read: ${p.output}
  value: {item: pear, at: 1}

loop_on_input_items:
  except: [in_loop]
  tasks:
    - DO_WHILE: x
      input: {_items: [{id: 7}, {id: 8}]}
      loopCondition: ""
      loopOver: [{SIMPLE: p, input: {id: "${x.output.loopItem.id}"}}]
  steps: [{complete: [p, p], echo: true}]
  records: [x DO_WHILE pass=2, p__1: {input: {id: 7}}, p__2]
  read: ${p.output.id}
  value: 8

loop_keeping_last_passes:
  except: [in_loop]
  tasks: [{DO_WHILE: x, input: {keepLastN: 2}, loopCondition: $.x.iteration < 4, loopOver: [p]}]
  steps: [{complete: [p, p, p, p], output: {ok: true}}]
  records: [x DO_WHILE pass=4, p__3, p__4]
  read: ${x.output}
  value: {iteration: 4, "3": {p: {ok: true}}, "4": {p: {ok: true}}}

sub_workflow:
  workflows: {kid: [{SIMPLE: p, input: {n: "${workflow.input.n}"}}]}
  tasks: [{SUB_WORKFLOW: x, workflow: kid, input: {n: 4}}]
  steps: [{complete: p, echo: true}]
  records: [x@ SUB_WORKFLOW: {child: {workflowName: ~kid, status: COMPLETED, input: {n: 4}, tasks: [p]}}]
  read: ${x.output}
  value: {n: 4, subWorkflowId: <any>}

inline_sub_workflow:
  tasks:
    - SUB_WORKFLOW: x
      input: {n: 4}
      subWorkflowParam:
        name: ~inline
        workflowDefinition: {tasks: [{SIMPLE: p, input: {n: "${workflow.input.n}"}}]}
  steps: [{complete: p, echo: true}]
  records: [x@ SUB_WORKFLOW: {child: {input: {n: 4, _systemMetadata: {dynamic: true}}, tasks: [p]}}]
  read: ${x.output.n}
  value: 4

computed_sub_workflow:
  taskDefs: {p: {}}
  tasks:
    - plan
    - SUB_WORKFLOW: x
      input: {n: 4}
      subWorkflowParam: {name: ~made, version: 1, workflowDefinition: "${plan.output.made}"}
  steps:
    - {complete: plan, output: {made: {name: ~made, tasks: [{name: ~p, taskReferenceName: p}]}}}
    - {complete: p, output: {by: x@}}
  records: [plan@, x@ SUB_WORKFLOW: {child: {workflowName: ~made, status: COMPLETED, tasks: [p]}}]
  read: ${x.output.by}
  value: x@

start_workflow:
  workflows: {other: [{SET_VARIABLE: v, input: {n: "${workflow.input.n}"}}]}
  tasks: [{START_WORKFLOW: x, input: {startWorkflow: {name: ~other, input: {n: 4}}}}]
  records: [x@ START_WORKFLOW: {child: {status: COMPLETED, variables: {n: 4}, parentWorkflowId: null}}]
  read: ${x.output}
  value: {workflowId: <any>}

wait:
  tasks: [{WAIT: x}]
  steps: [{signal: x@, output: {by: x@}}]
  records: [x@ WAIT]
  read: ${x.output}
  value: {by: x@}

human:
  tasks: [{HUMAN: x}]
  steps: [{signal: x@, output: {by: x@}}]
  records: [x@ HUMAN]
  read: ${x.output}
  value: {by: x@}

inline:
  tasks: [{INLINE: x, input: {evaluatorType: graaljs, expression: "({sum: $.a + $.b})", a: 2, b: 3}}]
  records: [x@ INLINE]
  read: ${x.output}
  value: {result: {sum: 5}}

lambda:
  tasks: [{LAMBDA: x, input: {scriptExpression: return $.a * 2;, a: 21}}]
  records: [x@ LAMBDA]
  read: ${x.output}
  value: {result: 42}

jq:
  tasks: [{JSON_JQ_TRANSFORM: x, input: {queryExpression: ".rows[] | .n + 1", rows: [{n: 1}, {n: 5}]}}]
  records: [x@ JSON_JQ_TRANSFORM]
  read: ${x.output}
  value: {result: 2, resultList: [2, 6]}

http:
  tasks: [{HTTP: x, input: {http_request: {uri: <stub>/echo, method: POST, headers: {X-Tag: t}, body: {n: 1}}}}]
  records: [x@ HTTP: {output: {response: {statusCode: 200, reasonPhrase: OK, ...}}}]
  read: ${x.output.response.body}
  value: {method: POST, tag: t, body: {n: 1}}

noop:
  tasks: [{NOOP: x}]
  records: [x@ NOOP: {input: {}, output: {}}]
  read: ${x.status}
  value: COMPLETED

set_variable:
  tasks: [{SET_VARIABLE: x, input: {colour: teal, sizes: [1, 2]}}]
  records: [x@ SET_VARIABLE: {output: {}}]
  read: ${workflow.variables}
  value: {colour: teal, sizes: [1, 2]}

event:
  tasks: [{EVENT: x, sink: "conductor:shipped", input: {order: 7}}]
  records: [x@ EVENT]
  read: ${x.output}
  value: {order: 7, sink: "conductor:shipped", event_produced: "<like conductor:~*:shipped>", ...}

pull_messages:
  tasks: [{PULL_WORKFLOW_MESSAGES: x}]
  steps: [{expect: {has: [x@ PULL_WORKFLOW_MESSAGES IN_PROGRESS]}}, {message: {to: x@}}]
  records: [x@ PULL_WORKFLOW_MESSAGES]
  read: ${x.output}
  value: {count: 1, messages: [{id: <any>, workflowId: <any>, receivedAt: <any>, payload: {to: x@}}]}
