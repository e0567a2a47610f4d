local dap = require("dap")
dap.adapters.kscript = { type = "executable", command = "kscript", args = { "dap" } }
dap.configurations.c = {
  { type = "kscript", request = "launch", name = "Program", program = "${file}", stopAtEntry = true },
  { type = "kscript", request = "launch", name = "Kernel", script = "setup.lua", cwd = "${workspaceFolder}" },
}
dap.configurations.cpp = dap.configurations.c
