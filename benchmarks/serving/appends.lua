-- Each thread appends to a stream of its own, an hour at a time. Arguments: ROWS_FILE STREAM_PREFIX FIRST_SECOND.
local threads = 0

function setup(thread)
  thread:set("number", threads)
  threads = threads + 1
end

function init(args)
  rows, sent = {}, 0
  for line in io.lines(args[1]) do rows[#rows + 1] = line end
  stream, first = args[2] .. number, tonumber(args[3])
  -- wrk makes one request in its first thread to check the script, and does not send it.
  if number == 0 then sent = -1 end
end

function request()
  local row, time = rows[sent % #rows + 1], os.date("!%Y-%m-%dT%H:%M:%SZ", first + 3600 * sent)
  sent = sent + 1
  local body = string.format('{"window":[%s],"end":"%s","stream":"%s","append":true}', row, time, stream)
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
end

function done(summary, latency)
  local errors = summary.errors
  print(errors.status + errors.read + errors.write + errors.timeout, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000)
end
