# SPDX-License-Identifier: MIT
"""Evaluates what harness/remote.py sends, a line each way."""

import ast
import sys

names = {}
for line in sys.stdin:
    *statements, last = ast.parse(ast.literal_eval(line)).body
    try:
        if not isinstance(last, ast.Expr):
            statements, last = [*statements, last], ast.parse("None").body[0]
        exec(compile(ast.Module(statements, []), "<test>", "exec"), names)
        answer = 0, eval(compile(ast.Expression(last.value), "<test>", "eval"), names)
    except OSError as error:
        answer = error.errno or -1, None
    print(repr(answer), flush=True)
