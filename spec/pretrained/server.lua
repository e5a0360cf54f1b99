-- A stand-in for the Hub on a loopback port, which it prints. It serves the files of the folder
-- ROOT/OWNER/MODEL, notes each request in ROOT/requests, and ends when asked or left alone.
-- Some names of models stand for faults.

local socket = require("socket")
local utils = require("pl.utils")

local root, COMMIT = arg[1], ("c"):rep(40)
local listener = assert(socket.bind("127.0.0.1", 0))
listener:settimeout(60)
print((select(2, listener:getsockname())))
io.stdout:flush()

local CUT = { flaky = true, outage = true, changing = true, unsized = true, short = true }

-- The statuses of a model's first requests; 0 hangs up, and false is a usual answer.
local TROUBLES = { busy = { 0, 429, 408, 503 }, outage = { false, 502, 0 } }

local function send(client, status, headers, body)
  local head = ("HTTP/1.1 %d -\r\nConnection: close\r\n"):format(status)
  for name, value in pairs(headers) do
    head = ("%s%s: %s\r\n"):format(head, name, value)
  end
  client:send(head .. "\r\n" .. (body or ""))
end

local function sendFile(client, model, body, headers)
  local first = tonumber((headers.range or ""):match("%d+"))
  local reply = { ["Content-Length"] = #body - (first or 0), ETag = '"1"' }
  if first then
    reply["Content-Range"] = ("bytes %d-%d/%d"):format(first, #body - 1, #body)
    reply.ETag = model == "changing" and '"2"' or reply.ETag
    return send(client, 206, reply, body:sub(first + 1))
  elseif model == "unsized" then
    reply["Content-Length"], reply["X-Linked-Size"] = nil, #body
  elseif model == "short" then -- a mirror that holds half of the file
    reply["Content-Length"], reply["X-Linked-Size"] = #body // 2, #body
  elseif model == "portal" then
    reply["Content-Type"] = "text/html; charset=utf-8"
  end
  send(client, 200, reply, CUT[model] and body:sub(1, #body // 2) or body)
end

local function answer(client, path, headers)
  local owner, model, file = path:match("^/([^/]+)/([^/]+)/resolve/[^/]+/(.*)$")
  local trouble = model == "down" and 500 or table.remove(TROUBLES[model] or {}, 1)
  if trouble then
    return trouble > 0 and send(client, trouble, { ["Retry-After"] = trouble == 429 and 3 or nil })
  elseif model == "silent" then
    return client:receive("*a")
  elseif model == "gated" and headers.authorization ~= "Bearer made-up" then
    return send(client, 401, {})
  elseif model then
    local location = ("/blob/%s/%s/%s"):format(owner, model, file)
    return send(client, 302, { Location = location, ["X-Repo-Commit"] = COMMIT }, "moved")
  end
  local body = utils.readfile(root .. path:gsub("^/blob", ""), true)
  if body then
    return sendFile(client, path:match("^/blob/[^/]+/([^/]+)"), body, headers)
  end
  send(client, 404, {}, "Entry not found")
end

for client in listener.accept, listener do
  local path, headers = client:receive():match("^GET (%S+)"), {}
  for line in
    function()
      return client:receive():match(".+")
    end
  do
    headers[line:match("^[^:]*"):lower()] = line:match(": *(.*)")
  end
  if path == "/stop" then
    break
  elseif not path:find("^/blob") then
    local requests <close> = assert(io.open(root .. "/requests", "a"))
    requests:write(path, headers.range and " " .. headers.range or "", "\n")
  end
  answer(client, path, headers)
  client:close()
end
