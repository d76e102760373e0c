// Stands in for the clangd extension, which is only published in marketplaces: its id, and the real clangd.
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = () => {
  const documentSelector = [{ scheme: "file", language: "c" }];
  return new LanguageClient("clangd", { command: process.env.CLANGD }, { documentSelector }).start();
};
