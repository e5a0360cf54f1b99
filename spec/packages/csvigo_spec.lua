local csvigo = require("csvigo")
local refuses = require("spec.support.refuses")
local scratch = require("spec.lua.scratch")

local CLEAN = "name,size,note\nÄpfel,1.5,red\npear,-20,\nfig,0.125,ripe\n"
local TIDY = {
  name = { "Äpfel", "pear", "fig" },
  size = { "1.5", "-20", "0.125" },
  note = { "red", "", "ripe" },
}

describe("csvigo", function()
  local folder = scratch.directory()
  local name = folder .. "/data.csv"

  local function load(bytes, options)
    options = options or {}
    options.path, options.verbose = name, false
    if bytes then
      assert(assert(io.open(name, "wb")):write(bytes)):close()
    end
    return csvigo.load(options)
  end
  local function save(options)
    options.path, options.verbose = name, false
    csvigo.save(options)
    return require("pl.file").read(name)
  end
  local function utf16(unit, text)
    return string.pack(unit, 0xFEFF)
      .. text:gsub(utf8.charpattern, function(character)
        return string.pack(unit, utf8.codepoint(character))
      end)
  end

  teardown(function()
    assert(paths.rmall(folder, "yes"))
  end)

  it("reads a long run of blanks, on which a quadratic reader would never end", function()
    local long = "b" .. (" "):rep(300000) .. "c"
    assert.same({ "2" }, load("a," .. long .. "\n1,2\n")[long])
  end)

  it("respells only columns that hold nothing but numbers", function()
    local lists = { "8,20", "4", "1,4,7" }
    assert.same(lists, load("text\tlabels\na\t8,20\nb\t4\nc\t1,4,7\n").labels)
    local columns = load("id;2,5;labels;version\n1;1,5;8,20;1.200\n2;NA;4;v2\n3;2;1,4,7;3\n")
    assert.same({ "1.5", "NA", "2" }, columns["2,5"])
    assert.same(lists, columns.labels)
    assert.same({ "1.200", "v2", "3" }, columns.version)
    assert.same({ { "1.5", "x" }, { "2", "y" } }, load("1,5;x\n2;y\n", { mode = "raw" }))
  end)

  it("asks whether commas between tabs are fractions or lists", function()
    local bytes = "text\tlabels\na\t8,20\nb\t1,10\n"
    refuses("8,20 in line 2 may be a fraction or a list", load, bytes)
    assert.same({ "8,20", "1,10" }, load(bytes, { separator = "\t" }).labels)
    assert.same({ "8.20", "1.10" }, load(bytes, { decimal = "," }).labels)
    assert.same({ "8.20", "1.05" }, load("text\tx\na\t8,20\nb\t1,05\n").x)
  end)

  it("reads back the text that it saved, with any separator", function()
    local data = { id = { "1", "2" }, labels = { "8,20", "1,10" } }
    for _, separator in ipairs({ ",", ";", "\t" }) do
      save({ data = data, separator = separator })
      assert.same(data, load())
    end
  end)

  it("loses no first row of data", function()
    for _, first in ipairs({ { 0 / 0, 1.5 }, { -1 / 0, 2 }, { 0 / 0, 1 / 0 } }) do
      for _, blank in ipairs({ false, true }) do
        save({ data = { first, { 2, 3 }, { 4, 5 } }, nan_as_missing = blank })
        assert.equal(3, #load().var_2)
      end
    end
    assert.same({ "cat", "dog" }, load("cat,0.5\ndog,2\n").var_1)
    refuses("line 1 may be names or data; pass header", load, "cat,3\ndog,4\n")
    assert.same({ "7" }, load("country,2019,2020\nChile,7,8\n")["2019"])
    assert.same({ "7" }, load(",0,1\n0,7,8\n")["0"])
  end)

  it("refuses an option that it does not have", function()
    refuses("csvigo.load: unknown option 'sep'", load, CLEAN, { sep = ";" })
    refuses("csvigo.save: unknown option 'index'", save, { data = TIDY, index = false })
  end)

  for form, bytes in pairs({
    ["a clean file"] = CLEAN,
    ["a byte-order mark"] = "\239\187\191" .. CLEAN,
    ["CRLF"] = CLEAN:gsub("\n", "\r\n"),
    ["CR, and none at the end"] = CLEAN:gsub("\n", "\r"):sub(1, -2),
    ["semicolons"] = CLEAN:gsub(",", ";"),
    ["decimal commas"] = CLEAN:gsub(",", ";"):gsub("%.", ","),
    ["a sep= line"] = "sep=:\n" .. CLEAN:gsub(",", ":"),
    ["UTF-16 with tabs"] = utf16("<I2", (CLEAN:gsub(",", "\t"))),
    ["big-endian UTF-16"] = utf16(">I2", CLEAN),
    ["quoted cells"] = CLEAN:gsub("([^,\n]*)([,\n])", '"%1"%2'),
    ["empty rows"] = "\n" .. CLEAN:gsub("\n", '\n,,\n \n"","",""\n'),
    ["a space after each comma"] = CLEAN:gsub(",", ", "),
    ["empty columns"] = CLEAN:gsub("\n", ",,\n"),
  }) do
    it("reads " .. form, function()
      assert.same(TIDY, load(bytes))
    end)
  end

  it("keeps separators, quotes and line breaks inside quotes", function()
    local rows = load('a,"b,;""c""\r\nd", "e" \r\n5" nail\r\n', { mode = "raw" })
    assert.same({ { "a", 'b,;"c"\nd', "e" }, { '5" nail' } }, rows)
  end)

  it("takes the header, the separator and the decimal mark as told", function()
    assert.same({ var_1 = { "1", "3" }, var_2 = { "2", "4" } }, load("1,2\n3,4\n"))
    assert.same({ ["1"] = { "3" } }, load("1\n3\n", { header = true }))
    assert.same({ var_1 = { "a" } }, load("a\n", { header = false }))
    assert.same(TIDY, load("Fruit\n\n" .. CLEAN, { skip = 2 }))
    assert.same({ { "name", "size", "note" }, TIDY }, { load(CLEAN, { column_order = true }) })
    assert.same({ { "a", "b c" } }, load(' a  "b c" \n', { mode = "raw", separator = " " }))
    assert.same({ { "1,5", "2,5" } }, load("1,5;2,5\n", { mode = "raw", separator = ";" }))
    assert.same({ "1.234" }, load("a;b\n1,234;x\n", { decimal = "," }).a)
    assert.same({ "1234" }, load("a;b\n1,234;x\n", { decimal = "." }).a)
    assert.same({ "1234.5", "1.234" }, load("a;b\n1.234,5;x\n1,234;y\n").a)
    assert.same({ "1234.5" }, load("a;b\n1\u{A0}234,5;x\n").a)
    assert.same({ a = { "x;y", "z", "w" } }, load("a\nx;y\nz\nw\n"))
  end)

  it("names the file, the line and what is wrong or ambiguous", function()
    for problem, bytes in pairs({
      ["is ambiguous: both ',' and ';' split"] = "1,5;2\n3,5;4\n",
      ["is ambiguous: 1,234 in line 2 may be"] = "a;b\n1,234;x\n",
      ["is ambiguous: 1.234 in line 3 may be"] = "a;b\n1,5;x\n1.234;y\n",
      ["has both decimal commas and decimal points"] = "a;b\n1,5;2.5\n",
      ["has a quote that is never closed in line 3"] = 'a;b\n1;2\n"3;4\n',
      ["has a quoted cell with text after its closing quote in line 2"] = 'a,b\n"1"2,3\n',
      ["has 2 cells in line 4, but 3 in line 1"] = CLEAN:sub(1, -9),
      ["has 3 cells in line 2, but 1 in line 1; if a title"] = "Fruit,,\n" .. CLEAN,
      ["has no name for column 2 in line 1"] = "a,,c\n1,2,3\n",
      ["has two columns named 'a'"] = "a,a\n1,2\n",
      ["has no rows"] = "\n\n",
      ["is not CSV text, as line 1 has a zero byte; it looks like a workbook"] = "PK\3\4\20\0",
      ["is not CSV text, as line 5 has a zero byte"] = CLEAN .. "\0\0",
      ["is UTF-16 text with half a character"] = utf16("<I2", CLEAN):sub(1, -2),
    }) do
      refuses("'" .. name .. "' " .. problem, load, bytes)
    end
    refuses("missing.csv' cannot be read: No such file", csvigo.load, folder .. "/missing.csv")
    refuses("cannot be read: Is a directory", csvigo.load, folder)
    refuses("expected one character as separator, got ',,'", csvigo.load, name, ",,")
    refuses("the argument 'path' is missing", csvigo.load)
  end)

  it("keeps bytes that are not UTF-8, and says so", function()
    local tidy
    local warning = scratch.capture(function()
      tidy = load("a\n\196pfel\n")
    end)
    assert.matches("is not UTF%-8 in line 2", warning)
    assert.same({ "\196pfel" }, tidy.a)
  end)

  it("reads large files a row at a time", function()
    local rows, seen = load(CLEAN, { mode = "large" }), {}
    for i, row in pairs(rows) do
      seen[i] = row
    end
    assert.equal(4, #rows)
    assert.same(load(CLEAN, { mode = "raw" }), seen)
    refuses("cannot be changed", function()
      rows[1] = {}
    end)
  end)

  it("answers queries", function()
    local query = load(CLEAN, { mode = "query" })
    assert.same(TIDY, query())
    assert.same({ "name", "size", "note" }, query("vars"))
    assert.same({ "pear", "fig" }, query("union", { size = -20, name = { "fig", "pear" } }).name)
    assert.same({ "pear" }, query("inter", { size = -20.0, name = { "fig", "pear" } }).name)
    refuses("there is no column 'age'", query, "union", { age = 1 })
    assert.equal(CLEAN, save({ data = query }))
  end)

  it("saves what reads back the same", function()
    local rows = { { "a;b", 'c"', "d\ne" }, { "", "", "" }, { "f", "", "g,h" } }
    for _, separator in ipairs({ ",", ";", "\t" }) do
      save({ data = rows, separator = separator })
      assert.same(rows, load(nil, { mode = "raw" }))
    end
    local columns = { b = torch.Tensor({ 0.1 + 0.2, 2 }), a = { 0 / 0, 1 << 60 } }
    assert.equal(
      "a,b\n,0.30000000000000004\n1152921504606846976,2\n",
      save({ data = columns, nan_as_missing = true })
    )
  end)

  it("leaves the old file when saving fails", function()
    load(CLEAN)
    refuses(
      "the column 'b' has 1 values, but 'a' has 2",
      save,
      { data = { a = { 1, 2 }, b = { 1 } } }
    )
    refuses("expected a list or a vector as row 2", save, { data = { { 1 }, 2 } })
    assert.same(TIDY, load())
  end)

  it("writes and reads row by row", function()
    local file = csvigo.File(name, "w")
    file:write({ "a", "b" })
    file:writeall({ { 1, 2 }, { 3, 4.5 } })
    file:close()
    file = csvigo.File(name, "r")
    assert.same({ "a", "b" }, file:read())
    assert.same({ { "1", "2" }, { "3", "4.5" } }, file:readall())
    assert.is_nil(file:read())
    refuses("is not open for writing", file.write, file, {})
  end)
end)
