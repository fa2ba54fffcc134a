-- Adds to counts in the hash KEYS[1], all or none, unless the ledger KEYS[2] has the transaction.
-- ARGV is the writer's name, the transaction's id, and then each field with its amount.
local counts, ledger, writer, transaction = KEYS[1], KEYS[2], ARGV[1], ARGV[2]

local last = redis.call('HGET', ledger, writer)
if last and tonumber(last) >= tonumber(transaction) then
  return 0
end

-- A server that is full or read-only refuses only a script's first write.
redis.call('HSET', ledger, writer, last or -1)

for at = 3, #ARGV, 2 do
  local reply = redis.pcall('HINCRBY', counts, ARGV[at], ARGV[at + 1])
  if type(reply) == 'table' then
    -- Redis does not undo a script that fails.
    for done = 3, at - 2, 2 do
      redis.call('HINCRBY', counts, ARGV[done], '-' .. ARGV[done + 1])
    end
    return redis.error_reply(reply.err .. ', at the field ' .. ARGV[at])
  end
end

redis.call('HSET', ledger, writer, transaction)
return 1
