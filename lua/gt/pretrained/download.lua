-- Downloads one file, which gets its name only once it is whole.

local errors = require("gtrun.base.errors")
local native = require("gtrun.base.native")
local open = require("torch.serial.open")
local progress = require("gt.log.progress")

local OK, PARTIAL = 200, 206
local SMALL_BYTES, MOST_RESUMES = 1 << 20, 5

-- Seconds to wait before each further try. A machine with no network should not wait long to learn
-- that, so a server that has never answered gets only the first few.
local PAUSES, TRIES_UNANSWERED, LONGEST_PAUSE = { 0.25, 0.5, 1, 2, 4, 8, 8 }, 3, 60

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
---@param range? string one more header line
---@return gt.pretrained.Response
local function askOnce(request, range)
  local lines = table.move(request.headers, 1, #request.headers, range and 2 or 1, { range })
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

---Asks again, after a pause, for as long as the failure may be a passing one.
---@param request gt.pretrained.Request
---@param range? string a header line, when a download is being resumed
---@return gt.pretrained.Response
local function ask(request, range)
  local try = 0
  while true do
    try = try + 1
    local started = os.time()
    local response = askOnce(request, range)
    local status = response.status
    local refusedAtOnce = status == 0 and os.time() - started < request.patience
    local passing = status == 408
      or status == 429
      or status >= 500
      or status == 0 and range ~= nil
      or refusedAtOnce and try <= TRIES_UNANSWERED
    local pause = math.max(PAUSES[try] or math.huge, tonumber(response.headers["retry-after"]) or 0)
    if not passing or pause > LONGEST_PAUSE then
      return response
    end
    response.transfer:close()
    require("sys").sleep(pause)
  end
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
  -- The Hub states the true size, which a mirror's or proxy's own Content-Length may fall short of.
  local total = math.tointeger(tonumber(response.headers["x-linked-size"])) or response.length
  local quiet = request.quiet or (total or 0) < SMALL_BYTES
  local bar <close> = progress(total, { label = request.label, unit = "B", quiet = quiet })
  local problem = drain(response, file, bar)
  local fruitless = 0
  while problem and response.length and response.headers.etag and fruitless < MOST_RESUMES do
    local before = bar.count
    local rest = resume(request, response, before)
    if not rest then
      break
    end
    problem = drain(rest, file, bar)
    fruitless = bar.count - before < SMALL_BYTES and fruitless + 1 or 0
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
