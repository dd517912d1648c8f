.kid: &kid {workflows: {kid: [a]}, tasks: [{SUB_WORKFLOW: sub, workflow: kid, input: {n: 1}}]}

a_child_inherits_correlation_and_domains_but_not_priority_or_variables:
  <<: *kid
  definition: {variables: {own: 1}}
  start: {correlationId: order-7, priority: 9, taskToDomain: {~a: blue}}
  steps: [{complete: a, domain: blue}]
  expect:
    status: COMPLETED
    tasks:
      - sub SUB_WORKFLOW:
          taskId: <=task>
          child: {parentWorkflowId: <=main>, parentWorkflowTaskId: <=task>, correlationId: order-7, priority: 0, variables: {}}

a_child_may_have_its_own_domains:
  <<: *kid
  tasks: [{SUB_WORKFLOW: sub, subWorkflowParam: {name: ~kid, taskToDomain: {~a: green}}}]
  start: {taskToDomain: {~a: blue}}
  steps: [{complete: a, domain: green, polled: {domain: green}}]
  expect: {status: COMPLETED}

a_child_without_input_gets_the_input_of_its_task:
  <<: *kid
  tasks: [{SUB_WORKFLOW: sub, workflow: kid}]
  expect:
    has: [sub SUB_WORKFLOW IN_PROGRESS: {child: {input: {subWorkflowName: ~kid, subWorkflowVersion: 1, workflowInput: {}, ...}}}]

the_version_of_a_child_is_pinned_at_the_start:
  <<: *kid
  tasks: [first, {SUB_WORKFLOW: sub, workflow: kid}]
  steps: [{register: {name: ~kid, version: 2, tasks: [first]}}, {complete: [first, a]}]
  expect: {status: COMPLETED, tasks: [first, sub SUB_WORKFLOW: {child: {workflowVersion: 1}}]}

a_failed_child_fails_its_parent:
  <<: *kid
  steps: [{fail: a}]
  expect:
    status: FAILED
    tasks: [sub SUB_WORKFLOW FAILED: {reason: "<like Sub workflow ~kid.1/* failure reason: *boom*>"}]

each_attempt_has_a_new_child:
  <<: *kid
  taskDefs: {sub: {retryCount: 1}}
  steps: [{fail: a}, {complete: a}]
  expect:
    status: COMPLETED
    tasks:
      - sub SUB_WORKFLOW FAILED: {subWorkflowId: <=first>}
      - sub SUB_WORKFLOW retry=1: {subWorkflowId: <!first>, child: {input: {n: 1}}}

a_computed_name_with_a_version_is_resolved:
  <<: *kid
  tasks: [{SUB_WORKFLOW: sub, subWorkflowParam: {name: "${workflow.input.which}", version: 1}}]
  start: {input: {which: ~kid}}
  steps: [{complete: a}]
  expect: &ran_kid {status: COMPLETED, tasks: [sub SUB_WORKFLOW: {child: {workflowName: ~kid}}]}

a_computed_name_needs_no_version:
  differs: computed-children
  <<: *kid
  tasks: [{SUB_WORKFLOW: sub, subWorkflowParam: {name: "${workflow.input.which}"}}]
  start: {input: {which: ~kid}}
  steps: [{complete: a}]
  expect: *ran_kid

a_computed_definition_needs_no_version:
  differs: computed-children
  tasks: [{SUB_WORKFLOW: sub, subWorkflowParam: {name: ~kid, workflowDefinition: "${workflow.input.made}"}}]
  start: {input: {made: {name: ~kid, tasks: [{name: n, taskReferenceName: n, type: NOOP}]}}}
  expect: *ran_kid

a_started_workflow_inherits_correlation_and_is_not_awaited:
  workflows: {kid: [a]}
  tasks: [{START_WORKFLOW: go, input: {startWorkflow: {name: ~kid}}}]
  start: {correlationId: order-7}
  steps:
    - {expect: {status: COMPLETED, tasks: [go START_WORKFLOW: {child: {status: RUNNING, correlationId: order-7}}]}}
    - {complete: a}

starting_an_unknown_workflow_fails_the_task:
  tasks: [{START_WORKFLOW: go, input: {startWorkflow: {name: ~nobody}}}]
  expect: {status: FAILED, tasks: [go START_WORKFLOW FAILED]}
