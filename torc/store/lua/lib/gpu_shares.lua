-- Packs the jobs that need part of a GPU into groups, each of which has one device. `groups` maps a
-- group's number, as text, to the ten-thousandths of its device that are in use.

local DEVICE = 10000

function gpu_shares.parse(fraction)
  return floor(fraction * DEVICE + 0.5)
end

-- How many jobs of a share fit in the groups and on `devices` free devices.
function gpu_shares.count(groups, devices, share)
  local count = max(devices, 0) * floor(DEVICE / share)
  for _, used in pairs(groups or {}) do count = count + floor((DEVICE - used) / share) end
  return count
end

-- The fullest group with room, so that whole devices stay free, or else a new one.
function gpu_shares.choose(groups, share)
  groups = groups or {}
  local best, most = nil, 0
  for group, used in pairs(groups) do
    local is_better = used > most or (used == most and group < best)
    if is_better and used + share <= DEVICE then best, most = group, used end
  end
  if best then return best end
  local number = 1
  while groups[tostring(number)] do number = number + 1 end
  return tostring(number)
end

-- Returns by how much the number of devices in use changes.
function gpu_shares.add(groups, group, amount)
  local before = groups[group] or 0
  local after = before + amount
  groups[group] = after > 0 and after or nil
  return min(after, 1) - min(before, 1)
end
