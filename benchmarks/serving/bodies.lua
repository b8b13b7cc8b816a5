-- Sends the files FOLDER/1..COUNT in turn. Arguments: FOLDER COUNT MEDIA_TYPE UNIQUE ACCEPT.
local requests, sent, unique = {}, 0, 0
local TAG_LENGTH = 32

function init(args)
  unique = tonumber(args[4])
  for number = 1, tonumber(args[2]) do
    local body = assert(io.open(args[1] .. "/" .. number, "rb")):read("*a")
    local padding = unique > 0 and string.rep(" ", TAG_LENGTH) or ""
    local whole = wrk.format("POST", nil, {["Content-Type"] = args[3], ["Accept"] = args[5]}, body .. padding)
    requests[number] = whole:sub(1, #whole - #padding)
  end
end

function request()
  sent = sent + 1
  local whole = requests[sent % #requests + 1]
  if unique == 0 then return whole end
  -- A counter in spaces and tabs changes the bytes and not the meaning.
  local tag, rest = {}, sent * 16 + unique
  for place = 1, TAG_LENGTH do
    tag[place], rest = rest % 2 == 0 and " " or "\t", math.floor(rest / 2)
  end
  return whole .. table.concat(tag)
end

function done(summary, latency)
  local errors = summary.errors
  print(errors.status + errors.read + errors.write + errors.timeout, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000)
end
