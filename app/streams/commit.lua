-- Write a stream's changed fields, if nobody else has written since `expected`.
-- Returns {0} if somebody has. Otherwise {1 if it was kept or 2 if there was no room, streams evicted}.
local stream, overdue, sizes = KEYS[1], KEYS[2], KEYS[3]
local expected, stamp = ARGV[1], ARGV[2]
local size, room, now = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local patience, lifetime, deletions = tonumber(ARGV[6]), ARGV[7], tonumber(ARGV[8])

local function forget(key)
  redis.call("ZREM", overdue, key)
  redis.call("DEL", key)
  local freed = tonumber(redis.call("HGET", sizes, key)) or 0
  redis.call("HDEL", sizes, key)
  return redis.call("HINCRBY", sizes, "all", 0 - freed)
end

local found = redis.pcall("HGET", stream, "stamp") or ""
if found == stamp then
  -- This very write has been sent again, as its reply was lost.
  return {1}
elseif found ~= expected then
  return {0}
end
-- Redis refuses a script for lack of memory only at its first write, so that is one which adds something.
redis.call("ZADD", overdue, now + patience, stream)
local used = redis.call("HINCRBY", sizes, "all", size - (tonumber(redis.call("HGET", sizes, stream)) or 0))
redis.call("HSET", sizes, stream, size)

local evicted = 0
while used > room do
  local stalest = redis.call("ZRANGEBYSCORE", overdue, "-inf", now, "LIMIT", 0, 1)[1]
  if not stalest then
    forget(stream)
    return {2, evicted}
  end
  evicted = evicted + redis.call("EXISTS", stalest)
  used = forget(stalest)
end
-- Streams that have expired leave the count a few at a time.
for _, key in ipairs(redis.call("ZRANGEBYSCORE", overdue, "-inf", now - (lifetime - patience), "LIMIT", 0, 2)) do
  forget(key)
end

for place = 9, 8 + deletions do
  redis.call("HDEL", stream, ARGV[place])
end
for place = 9 + deletions, #ARGV, 2 do
  redis.call("HSET", stream, ARGV[place], ARGV[place + 1])
end
redis.call("HSET", stream, "stamp", stamp)
redis.call("EXPIRE", stream, lifetime)
return {1, evicted}
