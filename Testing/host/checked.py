"""The members of Qt, CTK and Slicer that the modules may use. ``new`` is a constructor.

PySide6 offers more than PythonQt does, so the host refuses any other. Before adding one, find it in PythonQt's
generated wrappers, or as a property, signal, slot or Q_INVOKABLE method in its CTK or Slicer header. Then read what it
does, and make its stand-in do the same.
"""

CHECKED = {
    "QByteArray": "data",
    "QCheckBox": "checked clicked() enabled",
    "QComboBox": "activated(int) addItem clear count currentIndex enabled itemData itemText new visible",
    "QDoubleSpinBox": "value valueChanged(double)",
    "QFormLayout": "insertRow",
    "QGridLayout": "addWidget new setContentsMargins",
    "QHeaderView": "ResizeToContents Stretch setSectionResizeMode sizeHint",
    "QLabel": "minimumWidth new setPixmap setTextInteractionFlags styleSheet text textFormat visible wordWrap",
    "QListWidget": "addItems clear count currentRow item itemChanged(QListWidgetItem*)",
    "QListWidgetItem": "checkState setCheckState setText",
    "QPixmap": "loadFromData new scaledToWidth",
    "QProcess": "MergedChannels NormalExit NotRunning close closeWriteChannel exitCode exitStatus kill new "
    "readAllStandardOutput setProcessChannelMode setProcessEnvironment start state waitForFinished "
    "waitForStarted write",
    "QProcessEnvironment": "insert systemEnvironment",
    "QProgressBar": "maximum new value visible",
    "QPushButton": "checked clicked() enabled new text toggled(bool) visible",
    "QSize": "height",
    "QSpinBox": "value valueChanged(int)",
    "QTableWidget": "cellChanged(int,int) columnCount currentRow frameWidth horizontalHeader item "
    "itemSelectionChanged() resizeRowsToContents rowCount rowHeight selectRow setFixedHeight setItem",
    "QTableWidgetItem": "new setFlags setText setToolTip text",
    "QTimer": "new setSingleShot start stop timeout()",
    "QUrl": "fromLocalFile",
    "QVBoxLayout": "addWidget",
    "QWidget": "layout new visible",
    "Qt": "Checked ItemIsEnabled ItemIsSelectable PlainText SmoothTransformation TextSelectableByMouse Unchecked",
    "ctkCollapsibleButton": "collapsed enabled visible",
    "ctkCollapsibleGroupBox": "collapsed layout visible",
    "ctkPathLineEdit": "Dirs Files currentPath currentPathChanged(QString) filters validInputChanged(bool)",
    "ctkSliderWidget": "decimals enabled maximum minimum new pageStep singleStep suffix value valueChanged(double) "
    "visible",
    "qMRMLNodeComboBox": "currentNode nodeActivated(vtkMRMLNode*) setCurrentNode setMRMLScene",
    "qMRMLSliceWidget": "sliceLogic",
    "qMRMLWidget": "enabled visible",
    "qSlicerApplication": "aboutToQuit() applicationLogic applicationStateChanged(Qt::ApplicationState) "
    "defaultScenePath layoutManager processEvents startupCompleted() temporaryPath",
    "qSlicerLayoutManager": "layout layoutChanged(int) layoutLogic setLayout sliceWidget viewWidget",
}
