-- Returns whether the stream should still be there, and its fields. Those named in ARGV[2...] come without a value.
local stream, overdue = KEYS[1], KEYS[2]
local held, fields = {}, {}
for place = 2, #ARGV do
  held[ARGV[place]] = true
end
if redis.call("TYPE", stream).ok ~= "hash" and redis.call("EXISTS", stream) == 1 then
  redis.call("DEL", stream)
end
for _, name in ipairs(redis.call("HKEYS", stream)) do
  table.insert(fields, name)
  table.insert(fields, held[name] and "" or redis.call("HGET", stream, name))
end
local due = tonumber(redis.call("ZSCORE", overdue, stream))
return {(due and due > tonumber(ARGV[1])) and 1 or 0, fields}
