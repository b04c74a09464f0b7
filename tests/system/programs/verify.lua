-- SPDX-License-Identifier: MIT
-- For wrk: compares each body with the file that is its argument, and ends with a line of JSON.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  expected = assert(io.open(arguments[1], "rb")):read("*a")
  intact, wrong = 0, 0
end

function response(status, _, body)
  if status == 200 and body == expected then
    intact = intact + 1
  else
    wrong = wrong + 1
  end
end

local function total(name)
  local sum = 0
  for _, thread in ipairs(threads) do
    sum = sum + thread:get(name)
  end
  return sum
end

function done(summary)
  -- wrk's time-outs are only responses that came late, and those have been compared too.
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write
  print(string.format('{"intact": %d, "wrong": %d, "failed": %d}',
    total("intact"), total("wrong"), failed))
end
