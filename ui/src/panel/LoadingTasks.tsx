import { useRemote } from "../api";
import { outerWindow } from "../frame";
import { Warnings } from "../Trouble";

interface Task {
  dagId: string;
  taskId: string;
  file: string;
  /** From Airflow's own address. */
  link: string;
}

/** The Airflow tasks that load a table, of the Dags that the caller may read. */
export function LoadingTasks({ query }: { query: string | null }) {
  const answer = useRemote<{ tasks: Task[] }>("node/tasks", query);
  if (answer.problem) return <Warnings warnings={[answer.problem]} />;
  return (
    <>
      {!answer.loading &&
        answer.data?.tasks.map(({ dagId, taskId, file, link }) => (
          <p key={link} class="muted loading-task" title={file}>
            In Airflow:{" "}
            <a href={`../../${link}`} onClick={openInAirflow}>
              task {taskId} of Dag {dagId}
            </a>
          </p>
        ))}
    </>
  );
}

/** The frame may not navigate the page around it, but Airflow's router follows its history. */
function openInAirflow(event: MouseEvent): void {
  if (!outerWindow || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  outerWindow.history.pushState(null, "", (event.currentTarget as HTMLAnchorElement).href);
  outerWindow.dispatchEvent(new PopStateEvent("popstate"));
}
