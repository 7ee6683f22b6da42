"""The parent of Spark's Python workers, which has them use the installed PySpark."""

import sys

if __name__ == "__main__":
    # Spark puts its own archives first, and Python compiles a module in one at every import.
    sys.path = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    from pyspark import daemon

    daemon.manager()
