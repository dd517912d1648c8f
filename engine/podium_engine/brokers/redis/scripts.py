"""The Lua scripts that read a stream. Each takes the stream as its key, then the group, the consumer and the lease."""

_PRELUDE = """
local stream, group, me, lease_ms = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

local function by_name(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function find_group(is_wanted)
  if redis.call('EXISTS', stream) == 0 then return nil end
  for _, flat in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local found = by_name(flat)
    if is_wanted(found.name) then return found end
  end
end

local own_group = find_group(function(name) return name == group end)
"""

# Returns a state and what goes with it:
#   held       another consumer has entries whose lease has not expired
#   empty      the id after which to wait for an entry
#   entries    for each, its id, body size or -1, body, key, message id, id scope and age
TAKE = (
    _PRELUDE
    + """
local max_count, max_batch_bytes, max_body_bytes = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local id_field, new_stream_id = ARGV[7], ARGV[8]
if not own_group then redis.call('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM') end

local pending = redis.call('XPENDING', stream, group, '-', '+', max_count)
for _, each in ipairs(pending) do
  if each[2] ~= me and each[3] < lease_ms then return {'held'} end
end
for _, flat in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  local consumer = by_name(flat)
  if consumer.name ~= me and consumer.pending == 0 and consumer.idle >= lease_ms then
    redis.call('XGROUP', 'DELCONSUMER', stream, group, consumer.name)
  end
end

-- Ids that a producer counts may start again when the stream is created again. The name of a group that reads nothing
-- tells the two streams apart, since a group is deleted with its stream.
local stream_id
local function identify_stream()
  local prefix = 'podium-stream-id:'
  local found = find_group(function(name) return name:sub(1, #prefix) == prefix end)
  if found then return found.name end
  redis.call('XGROUP', 'CREATE', stream, prefix .. new_stream_id, '18446744073709551615-18446744073709551615')
  return prefix .. new_stream_id
end

local clock = redis.call('TIME')
local now_ms = clock[1] * 1000 + math.floor(clock[2] / 1000)
local result, bytes = {'entries'}, 0
local function add(entry)
  local id, fields = entry[1], by_name(entry[2])
  local body, added_at = fields.body or '', tonumber(id:match('%d+'))
  local is_timestamp = added_at > 1e12 and added_at <= now_ms + 86400000
  local scope = redis.sha1hex(body)
  if not (fields[id_field] or is_timestamp) then
    stream_id = stream_id or identify_stream()
    scope = scope .. stream_id
  end
  local size = fields.body and #body or -1
  if size < 0 then body = cjson.encode(fields) end
  if size < 0 or size > max_body_bytes then body = body:sub(1, 10000) end
  local age_ms = is_timestamp and math.max(now_ms - added_at, 0) or 0
  for _, value in ipairs({id, size, body, (fields.key or ''):sub(1, 255), fields[id_field] or id, scope, age_ms}) do
    result[#result + 1] = value
  end
  bytes = bytes + #body
end

-- Entries are taken one at a time, so that the size of a batch is bounded.
for _, each in ipairs(pending) do
  local entry = redis.call('XCLAIM', stream, group, me, 0, each[1])[1]
  if entry then add(entry) else redis.call('XACK', stream, group, each[1]) end
  if bytes >= max_batch_bytes then break end
end
if #pending > 0 then return result end
for _ = 1, max_count do
  local read = redis.call('XREADGROUP', 'GROUP', group, me, 'COUNT', 1, 'STREAMS', stream, '>')
  if not read then break end
  add(read[1][2][1])
  if bytes >= max_batch_bytes then break end
end
return #result > 1 and result or {'empty', own_group and own_group['last-delivered-id'] or '0'}
"""
)

# Lets the lease of this consumer's entries expire in ARGV[5] milliseconds. Those that another has claimed stay there.
SET_LEASE = (
    _PRELUDE
    + """
if not own_group then return end
local idle_ms = math.max(lease_ms - tonumber(ARGV[5]), 0)
for _, each in ipairs(redis.call('XPENDING', stream, group, '-', '+', ARGV[4], me)) do
  redis.call('XCLAIM', stream, group, me, 0, each[1], 'IDLE', idle_ms, 'JUSTID')
end
"""
)

# Acknowledges the ids from ARGV[4] on. An id that is not this consumer's may belong to a stream created since.
ACK = (
    _PRELUDE
    + """
if not own_group then return end
for i = 4, #ARGV do
  local id = ARGV[i]
  if redis.call('XPENDING', stream, group, id, id, 1, me)[1] then redis.call('XACK', stream, group, id) end
end
"""
)

# Returns nothing if Redis cannot tell, as after an XDEL.
DEPTH = _PRELUDE + "if own_group then return own_group.lag else return redis.call('XLEN', stream) end"
