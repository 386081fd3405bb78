import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { dagId, hasSeed, open, useAddress } from "./address";
import { Link } from "./controls";
import { age, moment } from "./format";
import { isFullWindow, outerWindow, setFullWindow } from "./frame";
import { Icon, IconButton } from "./Icon";
import { Search } from "./Search";
import type { Listing, Project } from "./types";

interface Props {
  title: string;
  subtitle?: string | null;
  listing?: Listing;
  project?: Project;
  /** The controls of the question, which come before the search. */
  question?: ComponentChildren;
  children?: ComponentChildren;
}

export function TopBar({ title, subtitle, listing, project, question, children }: Props) {
  const address = useAddress();
  return (
    <header class="top-bar">
      {listing && hasSeed(address) && (
        <Link class="button quiet" to={{}}>
          <Icon name="back" />
          Views
          {dagId && listing.views.length > 1 && <span class="count">{listing.views.length}</span>}
        </Link>
      )}
      <div class="title">
        <h1 title={title}>{title}</h1>
        {subtitle && <span title={subtitle}>{subtitle}</span>}
      </div>
      {question}
      {listing?.mayExplore && project && !project.problem && <Search project={project.id} />}
      {listing && project && listing.projects.length > 1 && (
        <ProjectChooser projects={listing.projects} project={project} />
      )}
      {listing?.projects.length === 1 && project && !question && <ProjectLabel project={project} />}
      {children}
      {outerWindow && <FullWindow />}
    </header>
  );
}

function FullWindow() {
  const [full, setFull] = useState(isFullWindow);
  const flip = () => {
    setFullWindow(!full);
    setFull(!full);
  };
  return (
    <IconButton
      icon={full ? "restore" : "fullWindow"}
      label={full ? "Back to Airflow" : "Full window"}
      onClick={flip}
    />
  );
}

const name = (project: Project) =>
  [project.key, project.environment].filter(Boolean).join(" · ") || project.id;

export function ProjectLabel({ project }: { project: Project }) {
  return (
    <span class="project" title={`Project and environment (${project.id})`}>
      {name(project)}
    </span>
  );
}

function ProjectChooser({ projects, project }: { projects: Project[]; project: Project }) {
  return (
    <select
      aria-label="Project"
      value={project.id}
      onChange={(event) => open({ project: event.currentTarget.value })}
    >
      {projects.map((each) => (
        <option key={each.id} value={each.id}>
          {each.key ? `${name(each)} (${each.id})` : each.id}
        </option>
      ))}
    </select>
  );
}

export function Published({ project }: { project?: Project }) {
  if (!project?.published) return null;
  const { at, commit } = project.published;
  return (
    <span title={moment(at)}>
      Published {age(at)}
      {commit && `, commit ${commit.slice(0, 8)}`}
    </span>
  );
}
