-- Downloads one file, which gets its name only once it is whole.

local errors = require("gtrun.base.errors")
local native = require("gtrun.base.native")
local open = require("torch.serial.open")
local progress = require("gt.log.progress")

local OK, PARTIAL = 200, 206
local SMALL_BYTES, MOST_RESUMES = 1 << 20, 5

---@class gt.pretrained.Request
---@field url string
---@field headers string[] whole lines
---@field patience integer seconds of silence after which to give up
---@field certificates? string a file of trusted ones
---@field label string for the progress bar
---@field quiet boolean

---@class gt.pretrained.Response
---@field status integer 0 if none came
---@field length? integer
---@field headers table<string, string> by lower-case name; the last value among all redirects
---@field problem? string why no status came
---@field transfer any
---@field first? string the start of the body

---Asks, and waits until the body starts.
---@param request gt.pretrained.Request
---@param ... string more header lines
---@return gt.pretrained.Response
local function ask(request, ...)
  local lines = table.move(request.headers, 1, #request.headers, select("#", ...) + 1, { ... })
  local http = native("http", "libcurl4-openssl-dev")
  local transfer = http.get(request.url, lines, request.patience, request.certificates)
  local first, problem
  repeat
    first, problem = transfer:read()
  until first ~= ""
  local status, length, text = transfer:response()
  local response = { transfer = transfer, first = first, length = length, headers = {} }
  response.status, response.problem = problem and 0 or status, problem
  for name, value in text:gmatch("\n([%w-]+):[ \t]*([^\r\n]*)") do
    response.headers[name:lower()] = value
  end
  return response
end

---@param response gt.pretrained.Response
---@param file torch.File
---@param bar gt.log.Progress
---@return string? problem
local function drain(response, file, bar)
  local transfer <close> = response.transfer
  local piece, problem = response.first, nil
  while piece do
    file:writeString(piece)
    bar:add(#piece)
    piece, problem = transfer:read()
  end
  return problem
end

---@param request gt.pretrained.Request
---@param original gt.pretrained.Response
---@param offset number
---@return gt.pretrained.Response? rest nil unless the server sends the rest of the same file
local function resume(request, original, offset)
  local rest = ask(request, ("Range: bytes=%d-"):format(offset))
  local range = ("bytes %d-%d/%d"):format(offset, original.length - 1, original.length)
  if
    rest.status == PARTIAL
    and rest.headers["content-range"] == range
    and rest.headers.etag == original.headers.etag
  then
    return rest
  end
  rest.transfer:close()
end

---@param op string
---@param request gt.pretrained.Request
---@param response gt.pretrained.Response
---@param file torch.File
local function receive(op, request, response, file)
  local total = response.length or tonumber(response.headers["x-linked-size"] or "")
  local quiet = request.quiet or (total or 0) < SMALL_BYTES
  local bar <close> = progress(total, { label = request.label, unit = "B", quiet = quiet })
  local problem = drain(response, file, bar)
  for _ = 1, response.length and response.headers.etag and MOST_RESUMES or 0 do
    local rest = problem and resume(request, response, bar.count)
    if not rest then
      break
    end
    problem = drain(rest, file, bar)
  end
  local received = file:position() - 1
  if problem or received ~= (total or received) then
    local why = problem or ("expected %d"):format(total)
    errors.raise("%s: the download of %s ended after %d bytes (%s)", op, request.url, received, why)
  end
end

---Writes the file if the status is 200. Raises if the transfer then breaks.
---@param op string
---@param request gt.pretrained.Request
---@param name string
---@param prepare fun() called before the file is opened
---@return gt.pretrained.Response
return function(op, request, name, prepare)
  local response = ask(request)
  local _ <close> = response.transfer
  if response.status == OK then
    if (response.headers["content-type"] or ""):find("^text/html") then
      errors.raise("%s: %s is a web page, as a proxy's login sends", op, request.url)
    end
    prepare()
    open.toReplace(op, name, function(file)
      receive(op, request, response, file)
    end)
  end
  return response
end
