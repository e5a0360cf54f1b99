-- A client of lua-language-server, just large enough to ask about one file.

local json = require("gtrun.base.json")
local support = require("spec.support")

local Server = {}
Server.__index = Server

function Server:send(message)
  message.jsonrpc = "2.0"
  local text = json.encode(message)
  self.input:write("Content-Length: ", #text, "\r\n\r\n", text):flush()
end

function Server:ask(method, params)
  self.id = self.id + 1
  self:send({ id = self.id, method = method, params = params })
  while true do
    local length = tonumber(assert(self.output:read("l"), "the server has ended"):match("%d+"))
    self.output:read("l")
    local message = json.decode(self.output:read(length))
    if message.id == self.id and not message.method then
      return message.result
    end
  end
end

-- Asks about the end of a text, which replaces the file's.
function Server:at(method, text)
  local document = { uri = self.uri, version = self.id }
  local change = { textDocument = document, contentChanges = { { text = text } } }
  self:send({ method = "textDocument/didChange", params = change })
  local position = { line = select(2, text:gsub("\n", "")), character = #text:match("[^\n]*$") }
  return self:ask("textDocument/" .. method, { textDocument = document, position = position })
end

-- The set of names that are offered at the end of a text.
function Server:completions(text)
  local result, names = self:at("completion", text), {}
  for _, item in ipairs(type(result) == "table" and result.items or {}) do
    names[item.label:match("^[^(]*")] = true
  end
  return names
end

function Server:close()
  self:send({ method = "exit" })
  self.input:close()
  self.output:close()
end

local languageServer = {}

function languageServer.find()
  local beside = ".tools/bin/lua-language-server"
  return paths.filep(beside) and beside or paths.findprogram("lua-language-server")
end

function languageServer.start(folder)
  assert(os.execute(("mkfifo %s/.requests"):format(folder)))
  local command = "timeout 300 %s --logpath=%s/.log --metapath=%s/.meta < %s/.requests"
  local server = setmetatable({ id = 0, uri = "file://" .. folder .. "/script.lua" }, Server)
  server.output =
    assert(io.popen(command:format(support.quote(languageServer.find()), folder, folder, folder)))
  server.input = assert(io.open(folder .. "/.requests", "w"))
  server:ask("initialize", { rootUri = "file://" .. folder, capabilities = json.object({}) })
  server:send({ method = "initialized", params = json.object({}) })
  local document = { uri = server.uri, languageId = "lua", version = 0, text = "" }
  server:send({ method = "textDocument/didOpen", params = { textDocument = document } })
  server:at("definition", "torch") -- which, unlike completion, waits until the project has loaded
  return server
end

return languageServer
