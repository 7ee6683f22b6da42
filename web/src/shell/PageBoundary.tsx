import { TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Empty";

interface Props {
  place: string;
  children: ReactNode;
}

/** Keeps a page that cannot be drawn from taking the navigation with it. */
export class PageBoundary extends Component<Props, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  componentDidUpdate(earlier: Props) {
    if (this.state.error && earlier.place !== this.props.place) this.setState({ error: undefined });
  }

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty
        icon={TriangleAlert}
        title="This page could not be drawn"
        actions={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        {this.state.error.message}
      </Empty>
    );
  }
}
