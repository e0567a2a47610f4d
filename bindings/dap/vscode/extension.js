// @ts-check
// Tells VS Code how to start `kscript dap`. All else is in package.json.
const vscode = require("vscode");

/** @type {vscode.DebugAdapterDescriptorFactory} */
const factory = {
  createDebugAdapterDescriptor(session) {
    const command = vscode.workspace.getConfiguration("kscript").get("path", "kscript");
    return new vscode.DebugAdapterExecutable(command, ["dap"], { cwd: session.workspaceFolder?.uri.fsPath });
  },
};

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("kscript", factory));
};
