/** The saved views that have nowhere to start. Backends are asked, so the marks follow the list. */
import { queryOf, useRemote } from "./api";
import { Link } from "./controls";
import { Icon } from "./Icon";
import type { SeedTrouble } from "./types";

/** Without a project, the first that the Dag uses. A null one asks nothing. */
export function useSeedTroubles(project: string | null | undefined): SeedTrouble[] {
  const query = project === null ? null : queryOf("", { project });
  const answer = useRemote<{ views: SeedTrouble[] }>("seeds", query);
  return answer.query === query ? (answer.data?.views ?? []) : [];
}

export function MissingSeedsBanner({ project, shown }: { project?: string; shown: string }) {
  const missing = useSeedTroubles(project).filter((view) => view.missing);
  const own = missing.find((view) => view.byGate && view.name === shown);
  const others = missing.filter((view) => view !== own);
  return (
    <>
      {own && (
        <p class="banner danger whole">
          <Icon name="warning" />
          <span>
            <strong>This view's seed is missing.</strong> {own.message}
          </span>
        </p>
      )}
      {others.length > 0 && <Others missing={others} />}
    </>
  );
}

function Others({ missing }: { missing: SeedTrouble[] }) {
  return (
    <p class="banner danger">
      <Icon name="warning" />
      <span title={missing.map((view) => view.message).join("\n")}>
        <strong>The seed is missing in {missing.length === 1 ? "a view" : `${missing.length} views`}:</strong>{" "}
        {missing.map(({ name }, index) => (
          <>
            {index > 0 && ", "}
            <Link to={{ view: name }}>{name}</Link>
          </>
        ))}
      </span>
    </p>
  );
}
