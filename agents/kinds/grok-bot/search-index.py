# Reads the Bots' search index, on their computer, whose Node has no SQLite.
# Each line of stdin is a request, in JSON. Its answer is a line of rows, newest first for each query.
import json
import os
import re
import sqlite3
import sys
from contextlib import closing

SELECT = """
    SELECT timestamp_ms, CAST(coalesce(entry_id, '') AS TEXT) AS entry,
        CAST(role AS TEXT), CAST(body AS TEXT)
    FROM messages
    WHERE agent_id = :agent AND timestamp_ms BETWEEN :since AND :time
        AND (timestamp_ms < :time OR entry < :entry)
        AND (:role IS NULL OR role = :role)
        AND (:contains IS NULL OR holds(CAST(body AS BLOB), :contains))
    ORDER BY timestamp_ms DESC, entry DESC LIMIT :limit
"""
DEFAULTS = {"since": 0, "time": 2**53, "entry": "", "role": None, "contains": None, "limit": 1}


def decode(data):
    return (data or b"").decode(errors="replace")


def slim(text, limit):
    blob = r"[A-Za-z0-9+/_-]{512}[A-Za-z0-9+/_=-]*"
    text = re.sub(blob, lambda run: f"[{len(run[0])} characters of encoded data]", text or "")
    return {"body": text[:limit], "omitted": max(len(text) - limit, 0)}


def connect(path):
    # New rows are in the write-ahead log. With none, mode=ro would make one in the host's folder.
    # It still does if the host closes the index just after this check. The host reuses an empty log.
    mode = "mode=ro" if os.path.exists(os.path.realpath(path) + "-wal") else "immutable=1"
    quoted = re.sub("[%?#]", lambda match: f"%{ord(match[0]):02x}", path)
    index = sqlite3.connect(f"file:{quoted}?{mode}", uri=True, timeout=2)
    index.text_factory = decode
    index.create_function("holds", 2, lambda body, text: text.lower() in decode(body).lower())
    return index


def answer(request):
    # The host rebuilds the file, so it is opened anew each time.
    with closing(connect(request["path"])) as index:
        return [
            [
                {"ms": ms, "entry": entry, "role": role, **slim(body, request["maxTextChars"])}
                for ms, entry, role, body in index.execute(SELECT, {**DEFAULTS, **query})
            ]
            for query in request["queries"]
        ]


try:
    for line in sys.stdin.buffer:
        print(json.dumps(answer(json.loads(line))), flush=True)
except sqlite3.Error as error:
    sys.exit(str(error))
