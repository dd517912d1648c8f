import { useQuery } from '@tanstack/react-query';

import { api, type Schemas } from '../../../api';
import { Loaded, Time } from '../../../components';
import { isOpen, type TaskRow } from '../../../model/runTasks';
import { Facts } from '../Facts';
import classes from '../Run.module.css';

function inWords({ status, isAnswer, approved }: Schemas['Outcome']) {
  if (!isAnswer) return 'It ended without an answer from the Inbox';
  if (status !== 'COMPLETED' || approved === false) return 'Rejected';
  return approved ? 'Approved' : 'Answered';
}

/** Who is asked in a task for a person, and once it has ended, who decided. */
export function Decision({ row }: { row: TaskRow }) {
  const details = useQuery({
    queryKey: ['run-decision', row.taskId, row.status],
    queryFn: ({ signal }) => api.get('/api/podium/human-tasks/{task_id}', { path: { task_id: row.taskId }, signal }),
    // A recovery may discard an attempt that has ended, which does not change until then.
    staleTime: isOpen(row) ? 0 : 'static',
    refetchInterval: isOpen(row) && 10_000,
  });
  return (
    <Loaded query={details}>
      {({ title, assignees, dueTime, overdue, decision, outcome }) => (
        <section aria-label="Decision" className={classes.decision}>
          <Facts
            of={{
              Question: title,
              'Assigned to':
                assignees && [...assignees.users, ...assignees.groups.map((name) => `the group ${name}`)].join(', '),
              [overdue ? 'Overdue since' : 'Due']: !decision && dueTime && <Time value={dueTime} absolute />,
              Answer: outcome ? inWords(outcome) : 'None yet',
              'Decided by': decision?.answerTime && (decision.answeredBy ?? 'Not known: authentication was off'),
              'Decided at': decision?.answerTime && <Time value={decision.answerTime} absolute />,
              Comment: decision?.comment,
            }}
          />
        </section>
      )}
    </Loaded>
  );
}
